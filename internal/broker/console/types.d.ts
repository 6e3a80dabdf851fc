// What the admin API sends. The Go types in internal/broker/admin are the source.

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => unknown)>;

/** A view draws itself into root, and stops its work when signal ends. detail is the rest of its address. */
type View = (root: HTMLElement, signal: AbortSignal, detail: string) => void | Promise<void>;

interface Segment {
  text: string;
  decision: string;
  reason?: string;
  hint?: string;
  rule?: string;
  rights: { write: boolean; network: boolean };
}

interface RequestView {
  agent: string;
  scope: string;
  tool: string;
  line: string;
  risk: number;
  side_effects: boolean;
  network: boolean;
  dir?: string;
  template?: string;
  args?: string[];
  reason?: string;
  rule?: string;
  segments?: Segment[];
  headers?: Record<string, string[]>;
  body?: string;
  body_size?: number;
  body_digest?: string;
  diff?: string;
  partial?: boolean;
  purpose?: string;
  passage?: string;
  veto?: string;
}

interface Approval {
  id: string;
  status: string;
  expires_at: string;
  responded_at?: string;
  decided_by?: string;
  reason?: string;
  view: RequestView;
  grants?: string[];
  any_operands_grants?: string[];
}

interface Grant {
  id: string;
  agent_id: string;
  scope: string;
  covers?: string;
  expires_at?: string;
}

interface Agent {
  id: string;
  tier: string;
  paired?: boolean;
  lock?: { reason?: string };
  taint?: { until: string; passage: string };
}

interface Endpoint {
  name: string;
  description: string;
  upstream?: string;
  allowed_upstreams?: string[];
  agents: string[];
}

interface Overview {
  loaded: { version: string; flags?: string[]; conclaves: number; conclaves_connected: number };
  started_at: string;
  console_exec: boolean;
  agents: Agent[];
  endpoints: Endpoint[];
}

interface Offer {
  name: string;
  status: string;
  workspace?: string;
  tools: string[];
  commands?: { usage: string; description?: string }[];
  policy: { rules?: string[]; unmatched: string; redirects: string };
}

interface Conclave {
  name: string;
  description?: string;
  paired?: boolean;
  agents?: string[];
  daemons: number;
  running: number;
  daemon?: { version: string; host?: string; sandbox: string };
}

interface ConclavePage {
  conclaves: Conclave[];
  total: number;
}

interface CLI {
  name: string;
  installed: boolean;
  version?: string;
  policy: string;
}

interface Bucket {
  start: string;
  verdicts: Record<string, number>;
  p50_ns: number;
  p95_ns: number;
}

interface Traffic {
  agent: string;
  scope: string;
  actions: number;
  refused: number;
}

interface Stats {
  buckets: Bucket[];
  traffic: Traffic[];
}

interface Summary {
  seq: number;
  time: string;
  phase: string;
  action: string;
  tool?: string;
  agent?: string;
  scope?: string;
  verdict?: string;
  exit_code?: number;
  status?: number;
  failure?: string;
  duration_ns?: number;
}

interface Result {
  action: string;
  exit_code: number;
  cause?: string;
  message?: string;
  notices?: string[];
  decision?: { segments?: Segment[]; risk: number };
}

interface Paired {
  kind: string;
  name: string;
  created_at: string;
}

interface PairingCode {
  kind: string;
  name: string;
  code: string;
  expires_at: string;
  command: string;
  config?: string;
  curl?: string;
  replaces?: boolean;
}
