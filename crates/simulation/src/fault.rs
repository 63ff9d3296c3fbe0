//! The kinds of fault that a run can inject.

use crate::machine::{DiskFault, Ending};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    End(Ending),
    /// Every broker is killed, and as many lose power as the budget allows.
    Blackout,
    Disk(DiskFault),
    /// A bit flips in a file of a running broker, or the file is lost.
    Rot,
    Pause,
    /// Some links to or from a broker are cut, each in one direction.
    Partition,
    /// A broker reaches no other broker, and the clients still reach it.
    Isolate,
    Congest,
    ResetConnections,
    ExpireSession,
    CutStore,
    SlowStore,
    DoubtWrites,
}

impl Fault {
    pub(crate) const ALL: [Self; 19] = [
        Self::End(Ending::Stop),
        Self::End(Ending::Kill),
        Self::End(Ending::PowerCut),
        Self::End(Ending::Wipe),
        Self::Blackout,
        Self::Disk(DiskFault::Full),
        Self::Disk(DiskFault::Broken),
        Self::Disk(DiskFault::Dying),
        Self::Disk(DiskFault::Hung),
        Self::Rot,
        Self::Pause,
        Self::Partition,
        Self::Isolate,
        Self::Congest,
        Self::ResetConnections,
        Self::ExpireSession,
        Self::CutStore,
        Self::SlowStore,
        Self::DoubtWrites,
    ];

    /// Whether it can make a request arrive long after its sender has given up on it.
    pub(crate) fn delays_requests(self) -> bool {
        matches!(
            self,
            Self::Pause
                | Self::Partition
                | Self::Isolate
                | Self::Congest
                | Self::Disk(DiskFault::Hung)
        )
    }
}
