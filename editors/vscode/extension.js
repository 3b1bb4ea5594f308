// Starts `svmdsl lsp` for .svm files. The colours come from the grammar, and need no server.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("svmdsl").get("command");
  const server = { command, args: ["lsp"] };
  client = new LanguageClient("svmdsl", server, { documentSelector: [{ language: "svm" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
