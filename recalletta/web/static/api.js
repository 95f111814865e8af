// Calling the server. The token is kept in this origin's storage, which no other port can read.

let token = null;

export class Refusal extends Error {
  constructor(status, { error, fix }) {
    super(error);
    Object.assign(this, { status, fix });
  }
}

export function remembered(name, value) {
  try {
    return value === undefined ? localStorage.getItem(name) : localStorage.setItem(name, value);
  } catch {
    return null; // storage is blocked
  }
}

/** Exchange the key in the address for the token. A spent one leaves what there was. */
export async function enter(key) {
  const answer = await call("enter", {}, undefined, key).catch(() => null);
  if (answer) remembered("token", (token = answer.token));
}

export async function call(
  name,
  body = {},
  signal = undefined,
  key = remembered("token") ?? token,
) {
  if (!key) throw new Refusal(401, { error: "This page has no token." });
  let response, answer;
  try {
    const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
    const request = { method: "POST", headers, body: JSON.stringify(body), signal };
    response = await fetch(`/api/${name}`, request);
    answer = await response.json();
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new Refusal(0, {
      error: "The dashboard's server does not answer.",
      fix: "recalletta ui",
    });
  }
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}
