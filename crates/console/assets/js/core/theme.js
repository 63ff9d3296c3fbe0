// Light or dark: the system's choice, until the user makes one.

const KEY = "klamm.theme";
const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

export const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem(KEY) ?? "";
}

export function toggleTheme() {
  localStorage.setItem(KEY, isDark() ? "light" : "dark");
  restoreTheme();
}
