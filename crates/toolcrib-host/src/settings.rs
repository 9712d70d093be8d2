//! Reads the sources of settings into one snapshot.

use std::path::{Path, PathBuf};

use toolcrib_core::config::{Fact, Layer, Profile, Secret, Settings, ShellMode};
use toolcrib_core::{Config, ErrorCode, Result};

const MAX_CONFIG_BYTES: u64 = 4 << 20;

pub fn load(settings: &Settings) -> Result<Config> {
    let here = std::env::current_dir().unwrap_or_else(|_| "/".into());
    let home = std::env::home_dir();
    let home = home.as_deref();
    let user_file = xdg_directory("XDG_CONFIG_HOME", ".config").map(|directory| directory.join("config.toml"));
    let named_file = settings.named_file().map(|file| match (file.strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => here.join(file),
    });

    let mut merged = Layer::default();
    if let Some(file) =
        named_file.as_ref().or(user_file.as_ref().filter(|file| settings.reads_user_file() && file.exists()))
    {
        merged.overlay(read_layer(file)?.anchored(file.parent().unwrap_or(&here), home));
    }
    for key in Fact::FromEnvironment.settings() {
        if let Some(value) = variable(&key.to_uppercase()) {
            merged.overlay(Layer::single(key, value.into())?);
        }
    }
    for (key, value) in settings.values() {
        merged.overlay(Layer::single(key, value.clone())?.anchored(&here, home));
    }

    let mut config = merged.into_config()?;
    // The user's file is protected even when this toolbox does not read it: the next `toolcrib` will.
    config.config_files = named_file.into_iter().chain(user_file).collect();
    // These decide what runs in a cluster, with the user's rights there.
    config.config_files.extend(config.pod.template.iter().chain(&config.pod.binary).cloned());
    config.state_dir = config.state_dir.or_else(|| xdg_directory("XDG_STATE_HOME", ".local/state"));
    config.model_api_key = config.model.as_ref().and_then(|model| variable(&model.key_variable())).map(Secret::new);
    let real = |path: &Path| path.canonicalize().ok();
    if config.fs_root.is_none() && here.parent().is_some() && home.and_then(real) != real(&here) {
        config.fs_root = Some(here);
    }
    Ok(config)
}

/// A warning if other settings take away what the profile is chosen for, as a forgotten configuration file may.
pub(crate) fn overridden_profile(config: &Config) -> Option<String> {
    let (profile, loss) = match config.profile? {
        Profile::Review
            if config.enable_exec_tools && config.tools.as_deref().is_some_and(|tools| tools != ["review"]) =>
        {
            ("review", "`enable_exec_tools` and `tools` may let the model change things")
        }
        Profile::Coding if config.shell == ShellMode::Host || config.confine_commands != Some(true) => {
            ("coding", "`shell` or `confine_commands` lets commands run outside the sandbox")
        }
        _ => return None,
    };
    Some(format!("other settings override the `{profile}` profile: {loss}"))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn xdg_directory(variable: &str, under_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(under_home)))?.join("toolcrib"))
}

fn read_layer(file: &Path) -> Result<Layer> {
    use std::io::Read;
    let name = file.display().to_string();
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(MAX_CONFIG_BYTES + 1).read_to_end(&mut bytes));
    match read {
        Err(error) => Err(ErrorCode::IoError.with(format!("cannot read the configuration file {name}: {error}"))),
        Ok(size) if size as u64 > MAX_CONFIG_BYTES => {
            Err(ErrorCode::TooLarge.with(format!("{name} is over 4 MiB; is it really the configuration file?")))
        }
        Ok(_) => Layer::parse(&name, &bytes),
    }
}
