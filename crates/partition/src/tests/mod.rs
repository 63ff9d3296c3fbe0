mod isr;
mod properties;
mod rig;
mod roles;
mod waits;
mod watermark;
