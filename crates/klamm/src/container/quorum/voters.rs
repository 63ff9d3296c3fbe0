//! The voters that a node's settings name, and the node's own place among them.

use std::fmt;
use std::net::{ToSocketAddrs, UdpSocket};
use std::thread::sleep;
use std::time::Duration;

use klamm_config::translation::{Entry, host_name, list_items};
use klamm_config::{ConfigError, Endpoint};

use super::endpoints::{listed_in, parse_endpoint};
use crate::container::settings::Settings;

const VOTERS: &str = "controller.quorum.voters";
const BOOTSTRAP: &str = "controller.quorum.bootstrap.servers";
const ROLES: &str = "process.roles";
/// ZooKeeper keeps a server's id in one byte of each session's id.
const MOST_VOTERS: usize = 127;
const LOOK_UP_ATTEMPTS: u32 = 30;
const LOOK_UP_PAUSE: Duration = Duration::from_secs(1);

/// Where a voter's controller port is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Voter {
    /// Bootstrap servers have none.
    id: Option<u32>,
    pub(super) host: String,
    pub(super) port: u16,
}

impl fmt::Display for Voter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone)]
pub(in crate::container) struct Voters {
    /// Sorted, so that every node gives a voter the same index.
    pub(super) all: Vec<Voter>,
    /// This node's index, if it is a voter.
    pub(super) own: Option<usize>,
    pub(super) is_controller: bool,
    pub(in crate::container) is_broker: bool,
    /// The setting that lists them.
    pub(super) source: Entry,
}

impl Voters {
    /// `None` for a broker that names ZooKeeper, or no voter. `has_voted` tells whether the
    /// node's data is a voter's.
    pub(in crate::container) fn of(
        settings: &Settings,
        has_voted: bool,
    ) -> Result<Option<Self>, ConfigError> {
        if settings.has("zookeeper.connect") {
            return Ok(None);
        }
        let roles = settings.get(ROLES);
        let listed = roles.map_or("broker,controller".into(), |it| it.text.to_lowercase());
        let has_role = |role| list_items(&listed).any(|it| it == role);
        let (is_broker, is_controller) = (has_role("broker"), has_role("controller"));
        let is_known = |role: &str| matches!(role, "broker" | "controller" | "");
        if let Some(roles) = roles
            && !(list_items(&listed).all(is_known) && (is_broker || is_controller))
        {
            return Err(roles.refuse("It must be broker, controller, or broker,controller"));
        }
        let Some(source) = settings.get(VOTERS).or(settings.get(BOOTSTRAP)).cloned() else {
            return match roles {
                Some(roles) if !(is_broker && is_controller) => Err(roles.refuse(format!(
                    "This node is part of a cluster: name its controllers in {VOTERS}"
                ))),
                _ => Ok(None),
            };
        };
        let all = parse(&source.text, source.name == VOTERS).map_err(|it| source.refuse(it))?;
        let own = match all.as_slice() {
            _ if !is_controller => None,
            [_] if roles.is_none() => Some(0),
            [Voter { id: None, .. }] if has_voted => Some(0),
            _ if source.name == BOOTSTRAP => find_by_address(&all, settings, &source)?,
            [_] if settings.node_id().is_none() => Some(0),
            _ => find_by_id(&all, settings, &source)?,
        };
        let is_controller = own.is_some() || (is_controller && roles.is_some());
        Ok(Some(Self { all, own, is_controller, is_broker, source }))
    }

    /// Whether this node is the only voter, and a broker too.
    pub(in crate::container) fn is_lone(&self) -> bool {
        self.is_broker && self.own.is_some() && self.all.len() == 1
    }

    pub(in crate::container) fn count(&self) -> usize {
        self.all.len()
    }

    pub(super) fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let own = self.own;
        (0..self.all.len()).filter(move |index| Some(*index) != own)
    }
}

fn parse(list: &str, has_ids: bool) -> Result<Vec<Voter>, String> {
    let form = if has_ids { "id@host:port" } else { "host:port" };
    let parse_item = |item: &str| {
        let (id, address) = match item.split_once('@') {
            Some((id, address)) => (Some(id.trim().parse().ok()?), address.trim()),
            None if has_ids => return None,
            None => (None, item),
        };
        let address = address.rsplit("://").next()?;
        let Endpoint { host, port, .. } = parse_endpoint(&format!("voter://{address}"))?;
        (!host.is_empty()).then_some(Voter { id: id.filter(|_| has_ids), host, port })
    };
    let items = list_items(list).filter(|item| !item.is_empty());
    let voters = items.map(|item| parse_item(item).ok_or(format!("{item:?} is not {form}")));
    let mut voters: Vec<Voter> = voters.collect::<Result<_, _>>()?;
    voters.sort();
    voters.dedup();
    for (index, voter) in voters.iter().enumerate() {
        let clashes = |other: &Voter| {
            (has_ids && other.id == voter.id) || other.to_string() == voter.to_string()
        };
        if voters[..index].iter().any(clashes) {
            return Err(format!("{voter} shares its id or its address with another voter"));
        }
    }
    if !(1..=MOST_VOTERS).contains(&voters.len()) {
        return Err(format!("It must list from 1 to {MOST_VOTERS} of {form}"));
    }
    Ok(voters)
}

fn find_by_id(
    voters: &[Voter],
    settings: &Settings,
    source: &Entry,
) -> Result<Option<usize>, ConfigError> {
    let Some(id) = settings.node_id() else {
        return Err(source.refuse("Each node of a cluster needs an id: set node.id"));
    };
    let own = voters.iter().position(|voter| voter.id == Some(id));
    if own.is_none() && settings.has(ROLES) {
        return Err(source.refuse(format!(
            "It lacks this controller, which is node {id}: add it, or set {ROLES} to broker"
        )));
    }
    Ok(own)
}

/// The voter that has this node's controller port, and one of its names or addresses.
fn find_by_address(
    voters: &[Voter],
    settings: &Settings,
    source: &Entry,
) -> Result<Option<usize>, ConfigError> {
    let is_at = |voter: &Voter, at: &Endpoint| voter.host == at.host && voter.port == at.port;
    if let Some(advertised) = listed_in(settings, "advertised.listeners")
        && let Some(own) = voters.iter().position(|voter| is_at(voter, &advertised))
    {
        return Ok(Some(own));
    }
    let port = listed_in(settings, "listeners").map(|endpoint| endpoint.port);
    let on_its_port = |(_, voter): &(usize, &Voter)| port.is_none_or(|port| port == voter.port);
    let candidates: Vec<_> = voters.iter().enumerate().filter(on_its_port).collect();
    let own_name = host_name();
    let is_named = |voter: &Voter| voter.host.split('.').next() == own_name.split('.').next();
    if let Some((own, _)) = candidates.iter().find(|(_, voter)| is_named(voter)) {
        return Ok(Some(*own));
    }
    // A container's own names resolve from its start, and those of others only while they run.
    for _ in 0..LOOK_UP_ATTEMPTS {
        let local: Vec<_> = candidates.iter().map(|(_, voter)| is_local(&voter.host)).collect();
        if let Some(found) = local.iter().position(|it| *it == Some(true)) {
            return Ok(Some(candidates[found].0));
        }
        if !local.contains(&None) {
            return Ok(None);
        }
        sleep(LOOK_UP_PAUSE);
    }
    Err(source.refuse(
        "A name in it does not resolve, and may be this node's: start that node, or add this \
         one's address to advertised.listeners under the controller's listener",
    ))
}

/// `None` if the name does not resolve.
fn is_local(host: &str) -> Option<bool> {
    let mut addresses = (host, 0).to_socket_addrs().ok()?;
    Some(addresses.any(|address| UdpSocket::bind(address).is_ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_the_voters_gives_them_the_same_order() {
        let clean = parse("2@b:9093,10@a:9093,11@[::1]:9094", true).unwrap();
        let addresses: Vec<_> = clean.iter().map(Voter::to_string).collect();
        assert_eq!(addresses, ["b:9093", "a:9093", "::1:9094"]);
        assert_eq!(parse(" 11@[::1]:9094 ,\r\n10 @ a:9093,,2@b:9093,", true).unwrap(), clean);
        assert_eq!(parse("b:1,CONTROLLER://a:1", false), parse("a:1,b:1,a:1", false));
    }

    #[test]
    fn a_malformed_or_repeated_voter_is_named() {
        for (list, part) in [
            ("1@a:9093,b:9093", "\"b:9093\" is not id@host:port"),
            ("1@a", "\"1@a\""),
            ("1@a:9093;2@b:9093", "is not id@host:port"),
            ("1@a:9093,1@b:9093", "b:9093 shares"),
            ("1@a:9093,2@a:9093", "a:9093 shares"),
            (",", "from 1 to"),
        ] {
            assert!(parse(list, true).unwrap_err().contains(part), "{list}");
        }
    }
}
