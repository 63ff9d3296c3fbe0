//! The sessions of those who have logged in.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use klamm_security::Principal;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use tokio::time::Instant;

const LONGEST: Duration = Duration::from_secs(12 * 3600);
const LONGEST_UNUSED: Duration = Duration::from_secs(3600);
const MAX_SESSIONS: usize = 4096;
/// So that no user can push the others out.
const MAX_SESSIONS_PER_USER: usize = 32;

/// When a login ends whose credential holds for `lifetime`.
pub(super) fn end(lifetime: Option<Duration>, now: Instant) -> Instant {
    now + lifetime.unwrap_or(LONGEST).min(LONGEST)
}

/// By the digest of their tokens, so that the time of a look-up says nothing of a token.
pub(super) struct Sessions<T>(BTreeMap<Vec<u8>, Session<T>>);

struct Session<T> {
    user: Principal,
    proof: T,
    used: Instant,
    ends: Instant,
}

impl<T> Default for Sessions<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Session<T> {
    fn is_open(&self, now: Instant) -> bool {
        now < self.ends && now < self.used + LONGEST_UNUSED
    }
}

impl<T> Sessions<T> {
    /// Returns the new session's token. At a limit, the one that was used longest ago makes room.
    pub(super) fn open(
        &mut self,
        user: Principal,
        proof: T,
        now: Instant,
        ends: Instant,
    ) -> String {
        self.0.retain(|_, session| session.is_open(now));
        self.make_room(MAX_SESSIONS_PER_USER, |session| session.user == user);
        self.make_room(MAX_SESSIONS, |_| true);
        let random =
            generate::<[u8; 32]>(&SystemRandom::new()).expect("the kernel gives randomness");
        let token = BASE64_URL_SAFE_NO_PAD.encode(random.expose());
        self.0.insert(key(&token), Session { user, proof, used: now, ends });
        token
    }

    fn make_room(&mut self, limit: usize, counts: impl Fn(&Session<T>) -> bool) {
        let counted = || self.0.iter().filter(|(_, session)| counts(session));
        let stalest = counted().min_by_key(|(_, session)| session.used);
        if let Some(key) = stalest.filter(|_| counted().count() >= limit).map(|it| it.0.clone()) {
            self.0.remove(&key);
        }
    }

    /// Notes a use of the session, if it is still open.
    pub(super) fn renew(&mut self, token: &str, now: Instant) -> Option<&T> {
        let session = self.0.get_mut(&key(token)).filter(|session| session.is_open(now))?;
        session.used = now;
        Some(&session.proof)
    }

    pub(super) fn close(&mut self, token: &str) {
        self.0.remove(&key(token));
    }
}

fn key(token: &str) -> Vec<u8> {
    digest(&SHA256, token.as_bytes()).as_ref().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn open(sessions: &mut Sessions<()>, user: &str, now: Instant) -> String {
        sessions.open(Principal::user(user), (), now, end(None, now))
    }

    #[test]
    fn a_session_ends_when_unused_for_an_hour_and_after_twelve_in_any_case() {
        let (mut sessions, start) = (Sessions::default(), Instant::now());
        let [used, unused] = ["a", "b"].map(|user| open(&mut sessions, user, start));
        for half_hours in 1..24 {
            assert!(sessions.renew(&used, start + LONGEST_UNUSED / 2 * half_hours).is_some());
        }
        assert!(sessions.renew(&unused, start + LONGEST_UNUSED).is_none());
        assert!(sessions.renew(&used, start + LONGEST).is_none());
    }

    #[test]
    fn a_user_with_too_many_sessions_loses_only_their_own_stalest() {
        let (mut sessions, start) = (Sessions::default(), Instant::now());
        let other = open(&mut sessions, "other", start);
        let own: Vec<_> = (0..=MAX_SESSIONS_PER_USER as u32)
            .map(|index| open(&mut sessions, "busy", start + SECOND * index))
            .collect();
        let mut is_open = |token: &String| sessions.renew(token, start + SECOND * 99).is_some();
        assert!(is_open(&other) && !is_open(&own[0]) && own[1..].iter().all(is_open));
    }
}
