//! What is true of a setting besides its type. Each fact is written once, beside the setting's definition.

use std::any::Any;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Config, FACTS, Secret, ShellMode, Size};

/// A property of a setting that some other code acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// It holds paths. A relative one is taken from the file that gives it.
    Path,
    /// A later source adds to this list, so that forbidding one more thing never allows another.
    AddsUp,
    /// The environment can give it, under its name in upper case.
    FromEnvironment,
    /// A credential, which is hidden wherever it turns up.
    Key,
    /// An address that may hold a login.
    Url,
    /// With a remote backend, the lower of the two ends' values holds. Off is lower than on.
    Lower,
    /// It describes the workspace's machine, so with a remote backend only the far end can give it.
    Far,
}

impl Fact {
    /// The names of the settings that have this fact.
    pub fn settings(self) -> impl Iterator<Item = &'static str> {
        FACTS.iter().filter(move |(_, facts)| facts.contains(&self)).map(|(name, _)| *name)
    }
}

/// The value of any setting.
pub(super) trait Setting: Any {
    fn json(&self) -> Value;
    fn copy_from(&mut self, other: &dyn Setting);
}

impl<T: Any + Clone + Serialize> Setting for T {
    fn json(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    fn copy_from(&mut self, other: &dyn Setting) {
        if let Some(other) = other.get::<T>() {
            self.clone_from(other);
        }
    }
}

impl dyn Setting {
    fn get<T: Any>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn text(&self) -> Option<&str> {
        match self.get::<Option<Secret>>() {
            Some(secret) => secret.as_ref().map(Secret::expose),
            None => self.get::<Option<String>>()?.as_deref(),
        }
    }

    fn amount(&self) -> Option<f64> {
        let rank = |mode: &ShellMode| match mode {
            ShellMode::Off => 0.0,
            ShellMode::Confined => 1.0,
            ShellMode::Host => 2.0,
        };
        let (json, size) = (self.json(), self.get::<Size>().map(|size| size.bytes() as f64));
        size.or(self.get().map(rank)).or(json.as_bool().map(f64::from)).or(json.as_f64())
    }
}

impl Config {
    pub(super) fn having(&self, fact: Fact) -> impl Iterator<Item = (&'static str, &dyn Setting)> {
        let all = FACTS.iter().zip(self.values());
        all.filter(move |((_, facts), _)| facts.contains(&fact)).map(|((name, _), value)| (*name, value))
    }

    /// The settings that have `fact`, with keys hidden.
    pub fn values_with(&self, fact: Fact) -> Map<String, Value> {
        self.having(fact).map(|(name, value)| (name.to_owned(), value.json())).collect()
    }

    /// Takes each [`Fact::Lower`] setting from `other` where that is lower.
    pub fn lower_to(&mut self, other: &Self) {
        for (((_, facts), own), other) in FACTS.iter().zip(self.values_mut()).zip(other.values()) {
            if facts.contains(&Fact::Lower) && other.amount() < own.amount() {
                own.copy_from(other);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fact_fits_the_settings_that_have_it() {
        let config = Config::default();
        assert!(config.having(Fact::Lower).all(|(_, value)| value.amount().is_some()));
        assert!(config.having(Fact::AddsUp).all(|(_, value)| value.json().is_array()));
        for (name, facts) in FACTS {
            assert!(!name.ends_with("_url") || facts.contains(&Fact::Url), "{name}");
            assert!(!name.ends_with("_key") || facts.contains(&Fact::Key), "{name}");
        }
    }
}
