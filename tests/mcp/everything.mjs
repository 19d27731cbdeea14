// Calls each tool that a server lists with the TypeScript SDK, reads the links that it gets, and prints all of it.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, token, calls] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

// Listing also makes the SDK check each result against its tool's output schema.
const tools = (await client.listTools()).tools.map(({ name }) => name);
const results = [];
for (const [name, args] of JSON.parse(calls)) {
  const { content, structuredContent, isError } = await client.callTool({ name, arguments: args });
  const linked = [];
  for (const { uri } of content.filter(({ type }) => type === "resource_link")) {
    linked.push((await client.readResource({ uri })).contents);
  }
  results.push({ name, content, structuredContent, isError: Boolean(isError), linked });
}
console.log(JSON.stringify({ tools, results }));
await client.close();
