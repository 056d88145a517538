// Calls the scheduler that served this page, and keeps its token for as long as the tab is open.
"use strict";

class Refusal extends Error {
  /** `status` is 0 if nothing answered. `answer` is empty unless it is the scheduler's own. */
  constructor(status, answer) {
    super(answer.error ?? "");
    this.status = status;
    this.standby = Boolean(answer.standby);
    this.wantsToken = status === 401 && this.message.includes(api.HEADER);
  }
}

const api = {
  HEADER: "X-Dcos-Tf-Token",
  base: location.origin + location.pathname.replace(/\/?$/, "/"),
  token: "",

  /** One origin may serve many jobs, so a token is kept under its page's address. */
  useToken(token) {
    this.token = token.trim();
    try {
      sessionStorage.setItem(this.base, this.token);
    } catch {
      // Without storage, it lasts until the page is loaded again.
    }
  },

  /** A fragment reaches no server. It is taken out of the address, which people share. */
  findToken() {
    const given = new URLSearchParams(location.hash.slice(1)).get("token");
    if (given !== null) {
      history.replaceState(null, "", location.href.split("#")[0]);
      this.useToken(given);
    }
    try {
      this.token ||= sessionStorage.getItem(this.base) ?? "";
    } catch {
      // As above.
    }
  },

  async call(route, body) {
    let response;
    try {
      response = await fetch(`${this.base}v1/${route}`, {
        method: body ? "POST" : "GET",
        body: body && JSON.stringify(body),
        // Whatever was pasted, the header must be one that can be sent.
        headers: { [this.HEADER]: this.token.replace(/[^!-~]/g, "?") },
        // A redirect would take the token along to wherever it leads.
        redirect: "error",
        signal: AbortSignal.timeout(route === "stacks" ? 45_000 : 15_000),
      });
    } catch {
      throw new Refusal(0, {});
    }
    const answer = await response.json().catch(() => null);
    if (response.ok && answer) return answer;
    throw new Refusal(response.status, typeof answer?.error === "string" ? answer : {});
  },
};
