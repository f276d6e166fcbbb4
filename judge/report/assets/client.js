// Talking to the server. A service's token is kept for this tab only, and is never in the address.

const TOKEN_KEY = "judge-token";

class TokenNeeded extends Error {}

async function call(route, query = [], body = undefined) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = { ...(token && { authorization: `Bearer ${token}` }), ...(body && { "content-type": "application/json" }) };
  const request = { method: body ? "PUT" : "GET", headers, body: JSON.stringify(body) };
  const response = await fetch(`${$("main").dataset.api}${route}?${new URLSearchParams(query)}`, request).catch(() => {
    throw new Error("judge is no longer running. Start it again, and open the address that it prints");
  });
  if (response.status === 401) throw new TokenNeeded("the service wants one of its tokens");
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

function setTitle(words) {
  $("title").textContent = words;
  document.title = `${words} · judge`;
}

