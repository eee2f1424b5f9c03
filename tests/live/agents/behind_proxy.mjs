// An agent that speaks only HTTP/2 over TLS, and a proxy whose every tunnel leads to it.
// node behind_proxy.mjs PORT FILES, for FILES.pem and FILES.key

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createSecureServer } from "node:http2";

const [port, files] = process.argv.slice(2);
const tls = { cert: readFileSync(`${files}.pem`), key: readFileSync(`${files}.key`) };
const agent = createSecureServer(tls, (request, response) => request.pipe(response));

createServer((_, response) => response.end("ready"))
  .on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    agent.emit("connection", socket);
  })
  .listen(port, "127.0.0.1");
