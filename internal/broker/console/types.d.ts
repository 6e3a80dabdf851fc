// What the admin API sends. The Go types in internal/broker/admin are the source.

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => unknown)>;

/** A view draws itself into root, and stops its work when signal ends. detail and query are the rest of its address. */
type View = (root: HTMLElement, signal: AbortSignal, detail: string, query: URLSearchParams) => void | Promise<void>;

interface Segment {
  text: string;
  decision: string;
  reason?: string;
  hint?: string;
  rule?: string;
  rights: { write: boolean; network: boolean; proxy?: boolean };
  writes_file?: boolean;
  within?: string;
  late?: string;
}

interface Ref {
  ref: string;
  old: string;
  new: string;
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
  parent?: string;
  parent_line?: string;
  operation?: string;
  refs?: Ref[];
}

interface Approval {
  id: string;
  status: string;
  expires_at: string;
  responded_at?: string;
  decided_by?: string;
  reason?: string;
  used: boolean;
  result?: Summary;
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
  tokens: boolean;
  agents: Agent[];
  endpoints: Endpoint[];
}

interface Offer {
  name: string;
  status: string;
  workspace?: string;
  tools: string[];
  commands?: { usage: string; description?: string }[];
  policy: {
    rules?: string[];
    unmatched: string;
    redirects: string;
    network?: boolean;
    mode?: string;
    fallback?: string;
    egress?: { allow?: string[]; deny?: string[]; unlisted?: string; endpoints?: string[] };
    no_proxy?: string;
  };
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
  outcomes: Record<string, number>;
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
  id?: string;
  parent?: string;
  operator?: string;
  approver?: string;
  verdict?: string;
  reason?: string;
  outcome?: string;
  state?: string;
  exit_code?: number;
  status?: number;
  failure?: string;
  duration_ns?: number;
}

interface WholeRecord extends Omit<Summary, "action" | "outcome" | "state"> {
  line?: string;
  args?: string[];
  method?: string;
  path?: string;
  dir?: string;
  tier?: string;
  via?: string;
  source_ip?: string;
  rule?: string;
  grant?: string;
  upstream?: string;
  marks?: string[];
  flagged?: boolean;
  input_bytes?: number;
  output_bytes?: number;
  redactions?: Record<string, number>;
  changed?: string[];
}

interface Host {
  name: string;
  reached: number;
  refused: number;
  failed: number;
  waiting: number;
  sent_bytes: number;
  received_bytes: number;
}

interface Step extends Summary {
  began_at: string;
  children?: Summary[];
  hosts?: Host[];
  unlisted?: number;
  changed?: string[];
  changed_more?: number;
}

interface Checkpoint {
  id: string;
  conclave: string;
  outside?: boolean;
  held?: boolean;
  time: string;
  changed?: string[];
  changed_more?: number;
}

interface Changes {
  changes: { path: string; kind: string }[];
  diff?: string;
  partial?: boolean;
}

interface Job {
  id: string;
  conclave: string;
  line: string;
  state: string;
  exit_code?: number;
  ports?: number[];
  message?: string;
  started_at: string;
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
  role?: string;
  created_at: string;
}

interface Invitation {
  kind: string;
  name: string;
  role?: string;
  expires_at: string;
}

interface PairingCode extends Invitation {
  code: string;
  config_path?: string;
  link?: string;
  ca_file?: string;
  command: string;
  config?: string;
  curl?: string;
  replaces?: boolean;
}
