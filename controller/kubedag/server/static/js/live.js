// One event stream, which says when the page's data has changed.

import { redraw, refresh } from "./route.js";

const RETRY_MS = 3000;
let source = null;
let wanted = null;
let retry = null;

export const live = { lost: false };

export function listen(url) {
  if (url === wanted) return;
  wanted = url;
  connect();
}

function connect() {
  source?.close();
  clearTimeout(retry);
  // A browser has six connections for a host, so tabs in the background give theirs up.
  if (!wanted || document.hidden) return;
  source = new EventSource(wanted);
  source.onmessage = () => {
    live.lost = false;
    refresh();
  };
  source.onerror = () => {
    source.close();
    live.lost = true;
    retry = setTimeout(connect, RETRY_MS);
    redraw();
    refresh(); // finds out whether the session has ended
  };
}

document.addEventListener("visibilitychange", connect);
