// Drives the agent with the official ACP client. acp_test.go scripts the model's reply to each prompt.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { client, methods, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const { AGENT_BINARY: binary, AGENT_WORKSPACE: cwd } = process.env;
const { session } = methods.agent;
let updates = [];
let onUpdate = () => {};
let answerPermission = () => assert.fail("unexpected permission request");

const findUpdates = (kind) => updates.filter((update) => update.sessionUpdate === kind);
const joinChunks = (kind) => findUpdates(kind).map((update) => update.content.text ?? `<${update.content.type}>`).join("");
const getLastCallUpdate = () => findUpdates("tool_call_update").at(-1);
const selectOption = (request, kind) => ({
  outcome: { outcome: "selected", optionId: request.options.find((option) => option.kind === kind).optionId },
});

// The process starts outside the workspace, so that only a session's cwd can lead there.
async function withAgent(run) {
  const child = spawn(binary, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
  const exit = once(child, "exit");
  const result = await client({ name: "test" })
    .onNotification(methods.client.session.update, ({ params }) => {
      updates.push(params.update);
      onUpdate(params.update);
    })
    .onRequest(methods.client.session.requestPermission, ({ params }) => answerPermission(params))
    .connectWith(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
      const { agentInfo, agentCapabilities } = await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION });
      assert.equal(agentInfo.name, "acme");
      assert.ok(agentCapabilities.loadSession && agentCapabilities.mcpCapabilities.http);
      return run(agent);
    });
  child.stdin.end();
  assert.deepEqual(await exit, [0, null]);
  return result;
}

const sessionId = await withAgent(async (agent) => {
  const mcpServers = [{ name: "peer", command: binary, args: ["mcp", "serve", "--operator"], env: [] }];
  const { sessionId, configOptions } = await agent.request(session.new, { cwd, mcpServers });
  assert.equal(configOptions.find((option) => option.category === "model").currentValue, "openai:test");
  const sendPrompt = async (text, ...blocks) => {
    updates = [];
    return (await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text }, ...blocks] })).stopReason;
  };

  const image = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  assert.equal(await sendPrompt("Read my notes", { type: "image", mimeType: "image/png", data: image }), "end_turn");
  assert.equal(joinChunks("agent_thought_chunk"), "I need the file.");
  assert.equal(joinChunks("agent_message_chunk"), "You need to buy milk.");
  assert.ok(findUpdates("agent_message_chunk").length > 1, "the text is streamed");
  const [call] = findUpdates("tool_call");
  const path = join(realpathSync(cwd), "notes.txt");
  assert.deepEqual([call.title, call.kind, call.locations[0].path], ["fs.read notes.txt", "read", path]);
  assert.equal(getLastCallUpdate().toolCallId, call.toolCallId);
  assert.match(getLastCallUpdate().content[0].content.text, /buy milk/);

  let permissionText;
  answerPermission = (request) => {
    permissionText = request.toolCall.content[0].content.text;
    return selectOption(request, "allow_once");
  };
  await sendPrompt("Approve");
  assert.match(permissionText, /\+buy tea/);
  assert.equal(getLastCallUpdate().status, "completed");
  assert.deepEqual(getLastCallUpdate().content[0], { type: "diff", path, oldText: "buy milk\n", newText: "buy tea\n" });

  answerPermission = (request) => selectOption(request, "reject_once");
  await sendPrompt("Deny");
  assert.equal(getLastCallUpdate().status, "failed");
  assert.match(joinChunks("agent_message_chunk"), /the operator refused it/);

  answerPermission = async () => {
    await agent.notify(session.cancel, { sessionId });
    return { outcome: { outcome: "cancelled" } };
  };
  assert.equal(await sendPrompt("Cancel the permission request"), "cancelled");

  onUpdate = (update) => update.sessionUpdate === "agent_message_chunk" && agent.notify(session.cancel, { sessionId });
  assert.equal(await sendPrompt("Cancel the stream"), "cancelled");
  onUpdate = () => {};

  await sendPrompt("Use the denied tool");
  assert.match(joinChunks("agent_message_chunk"), /unknown tool "fs_edit"/);
  await assert.rejects(sendPrompt(",fs.edit path=notes.txt old=tea new=rum"), /unknown command/);
  assert.equal(readFileSync(path, "utf8"), "buy tea\n");

  await assert.rejects(sendPrompt("x".repeat(11 << 20)), { code: -32600 });
  await sendPrompt("/help");
  assert.match(joinChunks("agent_message_chunk"), /,fs\.read/);

  await agent.request(session.setConfigOption, { sessionId, configId: "model", value: "openai:other" });
  await sendPrompt("Plan, and use my server");
  assert.deepEqual(findUpdates("plan")[0].entries, [{ content: "Shop", priority: "medium", status: "pending" }]);
  assert.match(joinChunks("agent_message_chunk"), /buy tea/);
  return sessionId;
});

await withAgent(async (agent) => {
  const { sessions } = await agent.request(session.list, { cwd });
  assert.deepEqual(sessions.map((info) => [info.sessionId, info.title]), [[sessionId, "Read my notes"]]);
  updates = [];
  const { configOptions } = await agent.request(session.load, { sessionId, cwd, mcpServers: [] });
  assert.equal(configOptions[0].currentValue, "openai:other");
  assert.match(joinChunks("user_message_chunk"), /^Read my notes<image>ApproveDeny/);
  assert.match(joinChunks("agent_message_chunk"), /^You need to buy milk\./);
  assert.deepEqual(findUpdates("tool_call_update").slice(0, 3).map((update) => update.status), ["completed", "completed", "failed"]);
  await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text: "Continue" }] });
  assert.ok(findUpdates("available_commands_update")[0].availableCommands.some((command) => command.name === "model"));
});
