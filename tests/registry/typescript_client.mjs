// Lists and calls tools with both major versions of the official TypeScript client.
import * as current from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, headers] = process.argv.slice(2);
const seen = [];
for (const sdk of [{ Client, StreamableHTTPClientTransport }, current]) {
  const client = new sdk.Client({ name: "test", version: "1" });
  const options = { requestInit: { headers: JSON.parse(headers) } };
  await client.connect(new sdk.StreamableHTTPClientTransport(new URL(url), options));
  const { tools } = await client.listTools();
  const result = await client.callTool({ name: "bash", arguments: { command: "echo hi" } });
  seen.push({ names: tools.map((tool) => tool.name), result });
  await client.close();
}
console.log(JSON.stringify(seen));
