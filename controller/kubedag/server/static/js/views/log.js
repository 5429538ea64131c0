// A try's log, read from the store by ranges: the end first, and more on demand.

import { get, path, request, withQuery } from "../api.js";
import { element, h, render } from "../dom.js";
import { size } from "../format.js";
import { icon, problem } from "../widgets.js";

const CHUNK = 128 * 1024;
const MOST_SHOWN = 16 * CHUNK;
const FOLLOW_MS = 1000;
// The controller adds its notes just after a try has ended.
const LOOKS_AFTER_END = 3;
const NEWLINE = 10;
const ESCAPES = /\x1b\[[0-9;?]*[A-Za-z]/g;
let open = null;

export function logView(source) {
  if (open?.source.folder !== source.folder || !open.root.isConnected) open = new Log(source);
  open.source = source;
  return open.root;
}

class Log {
  parts = [];
  // Runs of whole lines, in order and without gaps: {start, end, node}.
  chunks = [];
  work = Promise.resolve();
  bar = element(h("div.log-bar", {}));
  text = element(h("pre.log-text.wrap", { tabindex: 0, role: "log", "aria-label": "Log", "aria-live": "off" }));
  // The last line, while it has no end yet.
  unfinished = element(h("div", {}));
  root = element(h("div.log", {}, this.bar, this.text));

  constructor(source) {
    this.source = source;
    this.store = path`namespaces/${source.namespace}/store`;
    this.queue(() => this.showEnd());
    this.follow();
  }

  get size() {
    return this.parts.reduce((sum, [, bytes]) => sum + bytes, 0);
  }

  get start() {
    return this.chunks[0]?.start ?? 0;
  }

  get end() {
    return this.chunks.at(-1)?.end ?? 0;
  }

  queue(step) {
    this.work = this.work.then(step).then(() => this.drawBar(), (error) => render(this.bar, problem(error.message)));
    return this.work;
  }

  async follow() {
    for (let looks = LOOKS_AFTER_END; looks > 0; looks = this.source.growing ? LOOKS_AFTER_END : looks - 1) {
      await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
      if (!this.root.isConnected) return;
      if (this.atEnd && !document.hidden) await this.queue(() => this.catchUp());
    }
  }

  async catchUp() {
    const [before, sizeBefore] = [this.parts, this.size];
    const pinned = this.text.scrollHeight - this.text.scrollTop - this.text.clientHeight < 40;
    await this.list();
    if (this.size === sizeBefore) return;
    const shifted = before.some(([name, bytes], at) => name !== this.parts[at]?.[0] || (at < before.length - 1 && bytes !== this.parts[at][1]));
    if (shifted || (pinned && this.size - this.end > CHUNK)) return this.showEnd();
    await this.later();
    if (pinned) this.text.scrollTop = this.text.scrollHeight;
  }

  async list() {
    const listed = await get(`${this.store}/list`, { folder: this.source.folder });
    this.parts = Object.keys(listed).filter((name) => name.endsWith(".log")).sort().map((name) => [name, listed[name]]);
  }

  /** The log is its parts, one after another. */
  async read(start, end) {
    const pieces = [];
    let offset = 0;
    for (const [name, bytes] of this.parts) {
      const [from, to] = [Math.max(0, start - offset), Math.min(bytes, end - offset)];
      const url = withQuery(`${this.store}/read`, { key: `${this.source.folder}/${name}`, start: from, limit: to - from });
      if (to > from) pieces.push(await (await request("GET", url)).arrayBuffer());
      offset += bytes;
    }
    return new Uint8Array(await new Blob(pieces).arrayBuffer());
  }

  async showFrom(start) {
    const node = element(h("div", {}));
    this.chunks = [{ start, end: start, node }];
    this.text.replaceChildren(node, this.unfinished);
    await this.later();
  }

  async showEnd() {
    await this.list();
    const from = Math.max(0, this.size - CHUNK);
    await this.showFrom(from && from + firstLineEnd(await this.read(from, from + CHUNK / 8)));
    this.text.scrollTop = this.text.scrollHeight;
  }

  async later() {
    const start = this.end;
    const bytes = await this.read(start, start + CHUNK);
    this.atEnd = start + bytes.length >= this.size;
    const whole = bytes.lastIndexOf(NEWLINE) + 1 || (this.atEnd ? 0 : bytes.length);
    this.chunks.push({ start, end: start + whole, node: lines(element(h("div", {})), bytes.subarray(0, whole)) });
    this.unfinished.before(this.chunks.at(-1).node);
    lines(this.unfinished, bytes.subarray(this.atEnd ? whole : bytes.length));
    while (this.end - this.start > MOST_SHOWN) this.chunks.shift().node.remove();
  }

  async earlier() {
    const from = Math.max(0, this.start - CHUNK);
    const bytes = await this.read(from, this.start);
    const skipped = from && firstLineEnd(bytes);
    const node = lines(element(h("div", {})), bytes.subarray(skipped));
    this.chunks.unshift({ start: from + skipped, end: this.start, node });
    this.text.prepend(node);
    this.text.scrollTop = node.offsetHeight - this.text.clientHeight / 2;
    while (this.end - this.start > MOST_SHOWN) {
      this.chunks.pop().node.remove();
      this.unfinished.replaceChildren();
      this.atEnd = false;
    }
  }

  drawBar() {
    const button = (text, possible, step) => h("button.button.plain", { type: "button", disabled: !possible, onclick: () => this.queue(step) }, text);
    const partial = this.start > 0 || !this.atEnd;
    const extent = partial ? `${size(this.start)} to ${size(this.end)} of ${size(this.size)}` : this.size ? size(this.size) : "Empty";
    render(this.bar,
      h("span.muted.grow", {}, extent, this.source.growing && this.atEnd && " · following"),
      h("span", {}, partial && [
        button("Start", this.start > 0, () => this.showFrom(0).then(() => (this.text.scrollTop = 0))),
        button("Earlier", this.start > 0, () => this.earlier()),
        button("Later", !this.atEnd, () => this.later()),
        button("End", !this.atEnd, () => this.showEnd()),
      ]),
      h("label.line", {}, h("input", { type: "checkbox", checked: true, onchange: () => this.text.classList.toggle("wrap") }), "Wrap"),
      h("a.button.plain", { href: this.source.download, download: "task.log" }, icon("download"), "Download"),
    );
  }
}

/** Where to begin so as not to begin in the middle of a line. */
function firstLineEnd(bytes) {
  return bytes.subarray(0, -1).indexOf(NEWLINE) + 1;
}

function lines(node, bytes) {
  const text = new TextDecoder().decode(bytes).replace(ESCAPES, "");
  const pieces = text.split(/^(.{0,200}?\b(?:ERROR|CRITICAL|WARNING|WARN|Traceback|\w{0,40}(?:Error|Exception)(?=:))\b.*)$/m);
  const piece = (content, position) => (position % 2 ? h(/\bWARN/.test(content) ? "span.warning" : "span.error", {}, content) : content);
  return render(node, pieces.map(piece));
}
