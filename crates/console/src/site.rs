//! What all HTTP requests share.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::http::StatusCode;
use klamm_broker::{Broker, Gateway};
use klamm_config::{BrokerConfig, HttpConfig};
use klamm_security::HttpSecurity;

use crate::failure::Failure;
use crate::guard::Hosts;
use crate::login::Logins;

pub(crate) struct Site {
    pub(crate) hosts: Hosts,
    pub(crate) security: HttpSecurity,
    pub(crate) logins: Logins,
    gateway: OnceLock<Gateway>,
    is_stopping: AtomicBool,
}

impl Site {
    pub(crate) fn new(config: &BrokerConfig, http: HttpConfig, security: HttpSecurity) -> Self {
        Self {
            hosts: Hosts::new(config, &http),
            security,
            logins: Logins::new(&http.endpoint),
            gateway: OnceLock::new(),
            is_stopping: AtomicBool::new(false),
        }
    }

    pub(crate) fn attach(&self, broker: &Broker) {
        self.gateway.get_or_init(|| broker.gateway(self.security.listener.listener.clone()));
    }

    pub(crate) fn begin_stopping(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    pub(crate) fn gateway(&self) -> Result<&Gateway, Failure> {
        let starting =
            || Failure::new(StatusCode::SERVICE_UNAVAILABLE, "STARTING", "The broker is starting.");
        self.gateway.get().ok_or_else(starting)
    }

    /// Why clients should not be sent here, if they should not.
    pub(crate) fn unready(&self) -> Option<&'static str> {
        let Some(gateway) = self.gateway.get() else { return Some("starting") };
        if self.is_stopping.load(Relaxed) {
            return Some("stopping");
        }
        let is_admitted = gateway.image().broker(gateway.id()).is_some_and(|it| it.admitted);
        (!is_admitted).then_some("not registered")
    }
}
