// Node's fetch does not read the proxy's variables. This sends it through the proxy, and loads nothing until it is called.
"use strict";

const plainFetch = globalThis.fetch;
const ownHosts = /^(localhost|.*\.localhost|127\.0\.0\.1|\[::1\]|0\.0\.0\.0)$/;
let proxied;

// connect is an undici connector.
function connect({ protocol, hostname, port, servername }, callback) {
  const proxy = new URL(process.env.WARDGATE_PROXY);
  const secure = protocol === "https:";
  const name = hostname.replace(/^\[|\]$/g, "");
  const target = `${name.includes(":") ? `[${name}]` : name}:${port || (secure ? 443 : 80)}`;
  const login = Buffer.from(`${proxy.username}:${proxy.password}`).toString("base64");
  const request = require("node:http").request({
    host: proxy.hostname,
    port: proxy.port,
    method: "CONNECT",
    path: target,
    headers: { host: target, "proxy-authorization": `Basic ${login}` },
    agent: false,
  });
  request.once("error", callback);
  request.once("connect", (response, socket) => {
    if (response.statusCode !== 200) {
      socket.destroy();
      callback(new Error(`the proxy answered ${response.statusCode} for ${target}`));
      return;
    }
    if (!secure) {
      callback(null, socket);
      return;
    }
    const named = require("node:net").isIP(name) ? undefined : servername || name;
    const tls = require("node:tls").connect({ socket, host: name, servername: named });
    tls.once("error", callback);
    tls.once("secureConnect", () => {
      tls.off("error", callback);
      callback(null, tls);
    });
  });
  request.end();
}

// dispatcherFor gives nothing for the agent's own servers, and where the program has set up a proxy itself.
function dispatcherFor(input) {
  let url;
  try {
    url = new URL(input?.url ?? input);
  } catch {
    return undefined; // fetch reports it
  }
  if (!url.protocol.startsWith("http") || ownHosts.test(url.hostname)) {
    return undefined;
  }
  void globalThis.Headers; // loads undici, which sets its global dispatcher
  const global = (version) => globalThis[Symbol.for(`undici.globalDispatcher.${version}`)];
  const Agent = (global(2) ?? global(1))?.constructor;
  if (!proxied && /^_?Agent\d*$/.test(Agent?.name)) {
    proxied = new Agent({ connect });
  }
  return proxied instanceof Agent ? proxied : undefined;
}

if (plainFetch && process.env.WARDGATE_PROXY) {
  globalThis.fetch = function fetch(input, init = undefined) {
    const dispatcher = init?.dispatcher ? undefined : dispatcherFor(input);
    return plainFetch(input, dispatcher ? { ...init, dispatcher } : init);
  };
}
