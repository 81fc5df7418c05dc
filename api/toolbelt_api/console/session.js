// Who this tab is signed in as. The key is never kept: the cookie and its CSRF token stand in for it.

const STORED = "toolbelt.session";

export let session = JSON.parse(localStorage.getItem(STORED));

/** Fires "change" after a sign-in, a sign-out, or a choice of organisation or user. */
export const sessions = new EventTarget();

export function setSession(next, reason) {
  localStorage.setItem(STORED, JSON.stringify(next));
  adopt(next, reason);
}

function adopt(next, reason) {
  session = next;
  sessions.dispatchEvent(new CustomEvent("change", { detail: reason }));
}

// Tabs share one cookie, but each keeps the organisation and user that it shows.
addEventListener("storage", () => {
  const stored = JSON.parse(localStorage.getItem(STORED));
  if (stored?.csrf_token !== session?.csrf_token) adopt(stored);
});
