//! Where a redirect leads.

/// The scheme and the authority.
pub(super) fn origin(url: &str) -> &str {
    let start = url.find("://").map_or(0, |at| at + 3);
    &url[..url[start..].find(['/', '?', '#']).map_or(url.len(), |length| start + length)]
}

pub(super) fn is_secure(url: &str) -> bool {
    url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"))
}

/// Whether the second address is on the same server as the first, or on its secure twin.
pub(super) fn stays(from: &str, to: &str) -> bool {
    let [from, to] = [from, to].map(|it| origin(it).to_ascii_lowercase());
    from == to || from.strip_prefix("http://").is_some_and(|host| to.strip_prefix("https://") == Some(host))
}

/// The address that a `Location` stands for.
pub(super) fn resolve(base: &str, location: &str) -> String {
    let (location, origin) = (location.split('#').next().unwrap_or_default(), origin(base));
    let path = base[origin.len()..].split(['?', '#']).next().unwrap_or_default();
    let (own, query) = location.split_at(location.find('?').unwrap_or(location.len()));
    if own.split('/').next().is_some_and(|first| first.contains(':')) {
        return location.into();
    } else if own.starts_with("//") {
        return format!("{}:{location}", base.split(':').next().unwrap_or_default());
    } else if own.is_empty() {
        return if query.is_empty() { base.into() } else { format!("{origin}{path}{query}") };
    }
    let folder = if own.starts_with('/') { "" } else { path.rsplit_once('/').map_or("", |it| it.0) };
    let mut names: Vec<_> = folder.split('/').skip(1).collect();
    for name in own.strip_prefix('/').unwrap_or(own).split('/') {
        match name {
            "." => {}
            ".." => _ = names.pop(),
            _ => names.push(name),
        }
    }
    names.extend(matches!(own.rsplit('/').next(), Some("." | "..")).then_some(""));
    format!("{origin}/{}{query}", names.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_relative_to_the_request() {
        for (location, url) in [
            ("https://b/x#y", "https://b/x"),
            ("//b/x", "http://b/x"),
            ("/x?y=a://b", "http://a:1/x?y=a://b"),
            ("x", "http://a:1/p/q/x"),
            ("../x/", "http://a:1/p/x/"),
            ("../../..", "http://a:1/"),
            ("?n=2", "http://a:1/p/q/r?n=2"),
        ] {
            assert_eq!(resolve("http://a:1/p/q/r?n=1", location), url);
        }
        assert!(
            stays("http://a/x", "https://A?y") && !stays("https://a", "http://a") && !stays("http://a", "http://a:1")
        );
    }
}
