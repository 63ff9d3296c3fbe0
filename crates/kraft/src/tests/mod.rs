mod convert;
mod nodes;
mod replay;
mod rig;
mod volumes;
