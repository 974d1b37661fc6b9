// Installs an update, on a device that runs the image.

import { get, upload } from "./api.js";
import { $, action, chooseFile, show } from "./dom.js";

const POLL_MS = 2000;

let timer;

export async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return void (timer = setTimeout(refresh, POLL_MS));
  const status = await get("update").catch(() => ({ busy: true, message: "Waiting for the device…" }));
  if (!status) return;
  if (status.version) $("update").hidden = false;
  show($("version"), status.version ? `version ${status.version}` : "");
  show($("update-message"), [status.message, status.from_web].filter(Boolean).join(" ") || []);
  $("install").disabled = status.busy || !$("upload").hidden;
  if (!$("settings").hidden) timer = setTimeout(refresh, POLL_MS);
}

$("install").onclick = action(async () => {
  const file = await chooseFile();
  $("upload").hidden = false;
  $("install").disabled = true;
  try {
    await upload("update", file, (share) => ($("upload").value = share));
  } finally {
    $("upload").hidden = true;
    refresh();
  }
});
