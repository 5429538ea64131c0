// What this browser remembers.

import { redraw } from "./route.js";

export const isDark = () =>
  (localStorage.kubedagTheme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";

export const zone = () => (localStorage.kubedagUtc ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone);

export function toggleTheme() {
  localStorage.kubedagTheme = isDark() ? "light" : "dark";
  applyTheme();
  redraw();
}

export function toggleZone() {
  localStorage.kubedagUtc = localStorage.kubedagUtc ? "" : "yes";
  redraw();
}

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.kubedagTheme ?? "";
}
