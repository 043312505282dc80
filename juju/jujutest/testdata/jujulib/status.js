// Logs in with Canonical's own client, lists the models, and prints each one's
// units as JSON. The settings come from the JUJU_* variables.
import { connectAndLogin } from "@canonical/jujulib";
import Client from "@canonical/jujulib/dist/api/facades/client/index.js";
import ModelManager from "@canonical/jujulib/dist/api/facades/model-manager/index.js";
import WebSocket from "ws";

const { JUJU_CONTROLLER_ADDRESSES, JUJU_CA_CERT, JUJU_USERNAME, JUJU_PASSWORD } = process.env;

class VerifiedSocket extends WebSocket {
  constructor(url) {
    super(url, { ca: JUJU_CA_CERT, servername: "juju-apiserver" });
  }
}

function login(path) {
  return connectAndLogin(
    JUJU_CONTROLLER_ADDRESSES + path,
    { facades: [Client, ModelManager], wsclass: VerifiedSocket },
    { username: JUJU_USERNAME, password: JUJU_PASSWORD },
  );
}

const controller = await login("/api");
const listed = await controller.conn.facades.modelManager.listModels({ tag: controller.conn.info.user.identity });
const report = { version: controller.conn.info.serverVersion, models: {} };
for (const { model } of listed["user-models"]) {
  const { conn, logout } = await login(`/model/${model.uuid}/api`);
  const status = await conn.facades.client.fullStatus({ patterns: [] });
  report.models[status.model.name] = Object.values(status.applications)
    .flatMap((application) => Object.entries(application.units))
    .map(([name, unit]) => `${name} ${unit["workload-status"].status}`);
  logout();
}
controller.logout();
console.log(JSON.stringify(report));
