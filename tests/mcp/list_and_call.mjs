// Lists a server's tools with the TypeScript SDK, calls each with its given arguments, and prints the results.
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

const { url, token, calls } = JSON.parse(readFileSync("job.json"));
const client = new Client({ name: "test", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
const ajv = new AjvJsonSchemaValidator();
const results = {};
for (const { name, inputSchema } of (await client.listTools()).tools) {
  ajv.getValidator(inputSchema);
  if (name === "readResult") continue;
  results[name] = await client.callTool({ name, arguments: calls[name] }).then(
    (result) => result.structuredContent ?? result.content,
    (error) => error.message,
  );
}
console.log(JSON.stringify(results));
await client.close();
