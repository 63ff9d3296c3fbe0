// Who is logged in.

import { call, sessionEvents } from "./api.js";
import { forgetReplies } from "./watch.js";

export const session = { info: null, error: null, onchange: null };

export const needsLogin = () => session.info.login_required && !session.info.principal;

function become(info, error = null) {
  Object.assign(session, { info, error });
  forgetReplies();
  session.onchange();
}

export const loadSession = () =>
  call("GET", "session").then(become, (error) => become(null, error));

export const logIn = async (credentials) => become(await call("POST", "session", credentials));

export const logOut = () => call("DELETE", "session").then(loadSession, loadSession);

sessionEvents.addEventListener("expired", () => {
  if (session.info?.principal) become({ ...session.info, principal: null });
  else if (!session.info?.login_required) loadSession();
});
