//! The `web` group. All traffic goes to loopback servers that the test itself started.

mod appearance;
mod download;
mod fetch_providers;
mod gem;
mod guard;
mod pages;
mod requests;
mod search_failures;
mod search_providers;
mod sites;
mod transport;
