// Asks the scheduler again and again, and shows the job or else why there is none to show.
"use strict";

const main = {
  PAUSE: 1000,
  HIDDEN_PAUSE: 30_000,
  /** When the scheduler last told of a job. */
  heard: null,
  round: 0,
  timer: null,

  start() {
    tasks.start((name) => inside.reveal(name, inside.attempt), () => inside.showMenus());
    attempts.start((number) => inside.reveal(inside.task, number));
    logs.start();
    inside.start();
    $("metrics").href = `${api.base}metrics`;
    $("gate").addEventListener("submit", (event) => {
      event.preventDefault();
      api.useToken($("token").value);
      $("token").value = "";
      this.poll();
    });
    // A new link that is pasted over the old one changes only the fragment.
    window.addEventListener("hashchange", () => {
      api.findToken();
      this.poll();
    });
    document.addEventListener("visibilitychange", () => document.hidden || this.poll());
    api.findToken();
    this.poll();
  },

  async poll() {
    clearTimeout(this.timer);
    const round = ++this.round;
    const began = performance.now();
    const answer = await api.call("overview").catch((refusal) => refusal);
    if (round !== this.round) return;
    let took = 0;
    try {
      if (answer instanceof Refusal) return this.explain(answer);
      this.show(answer);
      if (!document.hidden) await logs.refresh();
      took = performance.now() - began;
    } finally {
      // A large job or a busy scheduler is asked less often.
      const pause = document.hidden ? this.HIDDEN_PAUSE : this.PAUSE + Math.min(4 * took, 9000);
      if (round === this.round) this.timer = setTimeout(() => this.poll(), pause);
    }
  },

  show(job) {
    this.heard = Date.now() / 1000;
    $("gate").hidden = $("notice").hidden = true;
    $("job").hidden = false;
    $("job").classList.remove("stale");
    summary.show(job);
    inside.show(job);
    tasks.show(job);
    attempts.show(job);
  },

  /** A refused token is kept and tried again: a scheduler that is starting has another at first. */
  explain(refusal) {
    const [title, text] = this.wordsFor(refusal);
    const since = this.heard ? ` Below is the job as it was at ${moment(this.heard)}.` : "";
    $("notice").hidden = !title;
    setText($("notice-title"), title);
    setText($("notice-text"), plain(text) + since);
    $("job").classList.add("stale");
    if (this.heard) summary.label(`out of reach · ${$("name").textContent}`);

    const opens = refusal.wantsToken && $("gate").hidden;
    $("gate").hidden = !refusal.wantsToken;
    setText($("gate-why"), api.token ? "The token was refused. A new run has a new one." : "");
    if (opens) $("token").focus();
  },

  wordsFor({ status, message, standby, wantsToken }) {
    const sentence = `${message.charAt(0).toUpperCase()}${message.slice(1).replace(/\.?$/, ".")}`;
    if (standby) return ["The scheduler has no job.", wantsToken ? "Its token shows why." : sentence];
    if (wantsToken) return [this.heard ? "This page is out of date." : "", ""];
    if (status === 401 || status === 403) {
      return ["A proxy refuses this page.", "Log in to the cluster again."];
    }
    return ["The scheduler does not answer.", `${message && `${sentence} `}This page keeps trying.`];
  },
};

main.start();
