// Prints its port, and then a line for each event: its type, and for each secret whether the Standard
// Webhooks library accepts the signature. With "hang", it never answers.
const { createServer } = require("node:http");
const { Webhook } = require("standardwebhooks");

const [manner, ...secrets] = process.argv.slice(2);

function verifies(secret, body, headers) {
  try {
    new Webhook(secret).verify(body, headers);
    return true;
  } catch {
    return false;
  }
}

const server = createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray()).toString();
  console.log(JSON.parse(body).type, secrets.map((secret) => verifies(secret, body, request.headers)).join());
  if (manner !== "hang") response.writeHead(204).end();
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
