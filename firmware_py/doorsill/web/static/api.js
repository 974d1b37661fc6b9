// Calls to the device. A failure is an Error whose message is fit to show.

export const REFUSED = 400;
export const CONFLICT = 409;

const NO_ANSWER = "The device does not answer.";

async function call(path, options, timeoutMs) {
  const response = await fetch(`api/${path}`, { ...options, signal: AbortSignal.timeout(timeoutMs) }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (response.status === 401) location.reload();
  const text = await response.text();
  if (!response.ok) {
    const message = text.charAt(0).toUpperCase() + text.slice(1).trimEnd();
    throw Object.assign(new Error(message), { status: response.status });
  }
  return text ? JSON.parse(text) : null;
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`, {}, 8000);

export function post(path, value = {}, timeoutMs = 30000) {
  const body = value instanceof Blob ? value : JSON.stringify(value);
  return call(path, { method: "POST", headers: { "X-Doorsill": "1" }, body }, timeoutMs);
}

/** fetch cannot report an upload's progress. */
export const upload = (path, file, onProgress) =>
  new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `api/${path}`);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => (request.status === 200 ? resolve() : reject(new Error(request.responseText)));
    request.onerror = () => reject(new Error(NO_ANSWER));
    request.send(file);
  });
