// Where the running tasks are in their code. Tasks that are at the same place are shown once.
"use strict";

const stacks = {
  MAX_GROUPS: 30,
  MAX_NAMES: 6,
  task: null,
  asked: null,

  /** Only on request, as it interrupts every task for a moment. */
  async read() {
    const asked = (this.asked = { stacks: {}, note: "Asking the tasks…" });
    this.show(this.task);
    try {
      asked.stacks = (await api.call("stacks")).stacks;
      asked.time = Date.now() / 1000;
    } catch (refusal) {
      asked.note = `The stacks could not be read. ${plain(refusal.message)}`;
    }
    if (asked === this.asked) this.show(this.task);
  },

  show(task) {
    this.task = task;
    const groups = this.grouped();
    const { time, note } = this.asked;
    const left = groups.length - this.MAX_GROUPS;
    const more = left > 0 ? ` ${count(left)} more are left out: choose a task to see its own.` : "";
    const none = task ? `${task} is not running.` : "No task is running.";
    const told = groups.length ? `As they were at ${clock(time)}.${more}` : none;
    setText($("stacks-note"), time ? told : note);
    redraw($("stack-groups"), groups.slice(0, this.MAX_GROUPS), (shown) =>
      shown.flatMap(([text, names]) => [
        element("h3", {}, this.heading(names)),
        element("pre", {}, plain(text)),
      ]));
  },

  /** The rarest come first: when a gang hangs, the task that differs is the one to look at. */
  grouped() {
    const groups = new Map();
    for (const [name, stack] of Object.entries(this.asked.stacks)) {
      if (this.task && name !== this.task) continue;
      const text = stack.replace(/^((?:Current t|T)hread) 0x[0-9a-f]+/gm, "$1");
      // Each task unpacks the job in a folder of its own.
      const place = text.replace(/File ".*\//g, "");
      if (!groups.has(place)) groups.set(place, [text, []]);
      groups.get(place)[1].push(name);
    }
    return [...groups.values()].sort(([, a], [, b]) => a.length - b.length);
  },

  heading(names) {
    const more = names.length - this.MAX_NAMES;
    return names.slice(0, this.MAX_NAMES).join(", ") + (more > 0 ? ` and ${count(more)} more` : "");
  },
};
