// The first word of a prompt says what to do: HOLD FILE, THROW or TOOL NAME JSON.
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const vscode = require("vscode");

const record = (facts) => fs.appendFileSync(process.env.CHAT_LOG, `${JSON.stringify(facts)}\n`);

const participant = (name) => async (request, { history }, stream, token) => {
  const { prompt } = request;
  record({
    participant: name,
    prompt,
    model: request.model.id,
    effort: request.modelConfiguration?.reasoningEffort ?? null,
    instructions: request.modeInstructions?.trim() ?? null,
    files: request.references.flatMap(({ value }) => value?.fsPath ?? []),
    earlier: history.flatMap((turn) => turn.prompt ?? []),
    workspace: vscode.workspace.name,
  });
  const [word, argument, ...rest] = prompt.split(" ");
  if (word === "THROW") throw new Error("The model fell over. [Retry](command:runbell.runNow)");
  if (word === "TOOL") return stream.markdown(await callTool(argument, rest.join(" "), request));
  while (word === "HOLD" && !fs.existsSync(argument)) {
    if (token.isCancellationRequested) return record({ stopped: prompt });
    await sleep(50);
  }
  stream.markdown(`Answer to: ${prompt}`);
};

async function callTool(name, input, { toolInvocationToken }) {
  const find = () => vscode.lm.tools.find((tool) => tool.name.endsWith(name));
  if (!find()) await vscode.commands.executeCommand("workbench.mcp.startServer", "*");
  while (!find()) await sleep(100);
  const result = await vscode.lm.invokeTool(find().name, { input: JSON.parse(input), toolInvocationToken });
  const text = result.content.map((part) => part.value).join("");
  record({ tool: name, result: text });
  return text;
}

exports.activate = () => {
  vscode.lm.registerLanguageModelChatProvider("copilot", {
    provideLanguageModelChatInformation: () =>
      ["auto", "deep"].map((id) => ({
        id,
        name: `Scripted ${id}`,
        family: id,
        version: "1",
        maxInputTokens: 100000,
        maxOutputTokens: 1000,
        isDefault: id === "auto",
        isUserSelectable: true,
        capabilities: { toolCalling: true },
      })),
    provideLanguageModelChatResponse: async () => {},
    provideTokenCount: async () => 1,
  });
  vscode.chat.createChatParticipant("tests.default", participant("default"));
  vscode.chat.createChatParticipant("tests.helper", participant("helper"));
};
