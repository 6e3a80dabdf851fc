// Lists every tool of a broker, calls each, and fails unless all answer as they should.
// TestTheTypeScriptClients starts the broker: node client.js URL REVISION, with AGENT_KEY and ADMIN_KEY set.
import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

const [base, revision] = process.argv.slice(2);
const modern = revision === "2026-07-28"; // which only the 2.x client speaks
const bearer = (key) => ({ Authorization: `Bearer ${key}` });
const about = { name: "test", version: "1" };
const client = modern ? new v2.Client(about, { versionNegotiation: { mode: { pin: revision } } }) : new Client(about);
const errors = [];
client.onerror = (error) => errors.push(error);
const Transport = modern ? v2.StreamableHTTPClientTransport : StreamableHTTPClientTransport;
const transport = new Transport(new URL("/mcp", base), { requestInit: { headers: bearer(process.env.AGENT_KEY) } });
await client.connect(transport);
assert.equal(transport.protocolVersion, revision);

const { tools } = await client.listTools();
const validator = new AjvJsonSchemaValidator();
const uncalled = new Set(tools.map((tool) => tool.name));

// call checks the arguments against the tool's own schema, as a strict host would.
async function call(name, args, options, isError = false) {
  const { valid, errorMessage } = validator.getValidator(tools.find((tool) => tool.name === name).inputSchema)(args);
  assert.ok(valid, `${name}: ${errorMessage}`);
  uncalled.delete(name);
  const params = { name, arguments: args };
  const result = await (modern ? client.callTool(params, options) : client.callTool(params, undefined, options));
  assert.equal(result.isError ?? false, isError, `${name}: ${JSON.stringify(result)}`);
  return { text: result.content[0].text, ...result._meta["wardgate/reply"] };
}

const admin = (method, path) => fetch(`${base}/ui/api${path}`, { method, headers: bearer(process.env.ADMIN_KEY) });
const approve = async (id) => assert.ok((await admin("POST", `/approvals/${id}/approve`)).ok);
// whenWaiting gives the options of a call that act once, when its progress tells of an approval.
function whenWaiting(act) {
  let told = false;
  return {
    onprogress({ message }) {
      const id = /waiting for approval (\w+)/.exec(message)?.[1];
      if (id && !told) {
        told = true;
        act(id);
      }
    },
  };
}
const start = async (path) => (await call("file_read", { path })).text.slice(0, 4);

assert.equal(JSON.parse((await call("list_conclaves", {})).text).conclaves[0].name, "code");
assert.equal(JSON.parse((await call("list_endpoints", {})).text).endpoints[0].name, "api");
assert.equal((await call("shell_execute", { command: "tr a-z A-Z", content: "hi" })).text, "HI");
assert.equal((await call("run_template", { command: "greet", args: ["you"] })).text, "hello you\n");
assert.equal((await call("run_greet", { name: "you", word: "bye" })).text, "bye you\n");
assert.match((await call("list_clis", { name: "git" })).text, /"name":"git"/);

assert.match((await call("file_write", { path: "a.txt", content: "" }, {}, true)).text, /request_folder_access/);
await call("request_folder_access", { path: ".", write: true, duration: "5m" }, whenWaiting(approve));
await call("file_write", { path: "a.txt", content: "one\ntwo\n" });
await call("file_edit", { path: "a.txt", old: "two", new: "δύο" });
assert.equal((await call("file_read", { path: "a.txt", start_line: 2 })).text, "δύο\n");
assert.match((await call("list_directory", {})).text, /a\.txt/);
assert.equal((await call("search_files", { pattern: "δ" })).text, "a.txt:2:δύο\n");
assert.equal((await call("find_files", { pattern: "*.txt" })).text, "a.txt\n");
const written = await call("file_write", { path: "long", content: "line\n".repeat(9000) });
const long = await call("file_read", { path: "long" });
assert.equal((await call("read_output", { id: long.id, offset: 44995 })).text, "line\n");
assert.match((await call("changes", { action_id: written.id })).text, /added +long/);
await call("undo", { action_id: written.id });
await call("create_spreadsheet", { path: "t.xlsx", rows: [["id", "sum"], ["007", 2]] });
assert.equal(await start("t.xlsx"), "PK\x03\x04");
await call("create_document", { path: "t.pdf", content: "# Title" });
assert.equal(await start("t.pdf"), "%PDF");

const response = await call("http_request", { path: "/api/things", method: "POST", content: "x=1", headers: ["Accept: text/plain"] });
assert.equal(response.response.status, 200);
assert.equal(JSON.parse(response.text).body, "x=1");

const pending = await call("shell_execute", { command: "mkdir -v made", no_wait: true }, {}, true);
assert.equal(pending.exit_code, 75);
await approve(pending.id);
assert.match((await call("resume_action", { id: pending.id })).text, /made/);

// The 1.x client cancels by notification alone, and keeps the call's connection open. The 2.x client closes it.
const cancel = new AbortController();
await assert.rejects(call("shell_execute", { command: "mkdir never" }, { signal: cancel.signal, ...whenWaiting(() => cancel.abort()) }));
while ((await (await admin("GET", "/approvals")).json()).approvals.length > 0);

assert.deepEqual([...uncalled], []);
assert.deepEqual(errors, []);
await transport.terminateSession();
await client.close();
console.log(`called ${tools.length} tools`);
