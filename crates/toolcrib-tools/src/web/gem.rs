use serde_json::{Value, json};
use toolcrib_core::http::{Ending, Http, HttpRequest};
use toolcrib_core::text::{human_size, shorten};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments, blocking};

use super::content;
use super::html::one_line;

const DEFAULT_SERVER: &str = "https://rubygems.org";
const SHOWN_VERSIONS: usize = 10;
/// The list of a gem with thousands of releases is a few megabytes.
const MAX_REPLY_BYTES: u64 = 16 << 20;

arguments! {
    /// Look up a Ruby gem: latest versions, licence, links and dependencies.
    pub struct Gem for "gem" {
        required {
            name: String,
        }
        optional {
            /// Exact; default the latest
            version: Option<String>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).example(json!({"name": "rack"})).into()
}

async fn run(args: Gem, http: Http) -> Result<Output> {
    let name = path_segment("name", &args.name)?;
    let version = args.version.as_deref().filter(|version| *version != "latest");
    let version = version.map(|version| path_segment("version", version.trim_start_matches('v'))).transpose()?;
    let path = match version {
        Some(version) => format!("/api/v2/rubygems/{name}/versions/{version}.json"),
        None => format!("/api/v1/gems/{name}.json"),
    };
    let list = format!("/api/v1/versions/{name}.json");
    let (release, versions) = futures::join!(ask(&http, &path), ask(&http, &list));
    let unlisted = versions.as_ref().err().map(|error| format!("no list of versions: {}", error.message()));
    let latest = versions.ok().flatten().map(|versions| latest_versions(&versions)).unwrap_or_default();
    match (release?, version) {
        (Some(release), _) if release["version"].is_string() => {
            Ok(Output::new(describe(name, &release, &latest)).notes(unlisted))
        }
        (Some(_), _) => Err(not_a_gem_server()),
        (None, Some(version)) if !latest.is_empty() => {
            Err(ErrorCode::NotFound.with(format!("{name} has no version {version}. The latest are: {latest}")))
        }
        (None, _) => {
            Err(ErrorCode::NotFound.with(format!("there is no gem `{name}`; check its case, and `-` against `_`")))
        }
    }
}

fn path_segment<'a>(argument: &str, given: &'a str) -> Result<&'a str> {
    let text = given.trim();
    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    match plain && text.len() <= 200 && text.contains(char::is_alphanumeric) {
        true => Ok(text),
        false => Err(ErrorCode::BadArguments.with(format!(
            "`{argument}` must be exact, in letters, digits, `.`, `_` and `-`, not `{}`",
            shorten(given, 60)
        ))),
    }
}

fn not_a_gem_server() -> toolcrib_core::Error {
    ErrorCode::FetchFailed
        .with("the gem server's reply is not what the RubyGems API gives; the operator should check rubygems_url")
}

/// The JSON at `path`, or `None` for a 404.
async fn ask(http: &Http, path: &str) -> Result<Option<Value>> {
    let server = http.config().rubygems_url.as_deref().unwrap_or(DEFAULT_SERVER).trim_end_matches('/');
    let request = HttpRequest::default().url(format!("{server}{path}")).retries(2).max_bytes(MAX_REPLY_BYTES);
    let failed = content::failing_as(ErrorCode::FetchFailed);
    let reply = http.ask_service(request).await.map_err(&failed)?;
    blocking(move || match &reply.ending {
        _ if reply.status == 404 => Ok(None),
        _ if !reply.is_success() => {
            Err(ErrorCode::HttpError.with(format!("the gem server answered {}; try again later", reply.status_line())))
        }
        Ending::Failed(error) => Err(failed(error.clone())),
        Ending::Capped => Err(ErrorCode::TooLarge.with(format!(
            "the gem server's reply is over {}; the operator should check rubygems_url",
            human_size(MAX_REPLY_BYTES)
        ))),
        _ => serde_json::from_slice(&reply.body).map(Some).map_err(|_| not_a_gem_server()),
    })
    .await
}

fn day(time: &Value) -> String {
    time.as_str().and_then(|time| time.get(..10)).map(|day| format!(" ({day})")).unwrap_or_default()
}

fn latest_versions(versions: &Value) -> String {
    let mut releases: Vec<&Value> = versions.as_array().into_iter().flatten().collect();
    // A version is listed once for each platform.
    releases.dedup_by_key(|release| release["number"].as_str());
    let shown =
        releases.iter().filter_map(|one| Some(format!("{}{}", one["number"].as_str()?, day(&one["created_at"]))));
    shown.take(SHOWN_VERSIONS).collect::<Vec<_>>().join(", ")
}

fn describe(name: &str, release: &Value, latest: &str) -> String {
    let text = |value: &Value| one_line(value.as_str().unwrap_or_default());
    let list = |values: &Value, show: &dyn Fn(&Value) -> String, separator: &str| {
        values.as_array().into_iter().flatten().map(show).collect::<Vec<_>>().join(separator)
    };
    let dependencies = |kind: &str| {
        list(
            &release["dependencies"][kind],
            &|gem| format!("{} {}", text(&gem["name"]), text(&gem["requirements"])),
            "; ",
        )
    };
    let link = |key: &str| text(if release[key].is_string() { &release[key] } else { &release["metadata"][key] });
    let yanked = if release["yanked"] == true { ", yanked" } else { "" };
    let runtime = Some(dependencies("runtime")).filter(|gems| !gems.is_empty());
    let fields = [
        ("About", shorten(&text(&release["info"]), 600).into_owned()),
        ("Licence", list(&release["licenses"], &text, ", ")),
        ("Ruby", text(&release["ruby_version"])),
        ("Downloads", release["downloads"].as_u64().map(|count| count.to_string()).unwrap_or_default()),
        ("Homepage", link("homepage_uri")),
        ("Source", link("source_code_uri")),
        ("Documentation", link("documentation_uri")),
        ("Changelog", link("changelog_uri")),
        ("Dependencies", runtime.unwrap_or_else(|| "none".into())),
        ("Development dependencies", dependencies("development")),
        ("Latest versions", latest.to_owned()),
    ];
    let lines =
        fields.iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| format!("\n{label}: {value}"));
    format!(
        "{name} {}{}{yanked}{}",
        text(&release["version"]),
        day(&release["version_created_at"]),
        lines.collect::<String>()
    )
}
