//! Chooses the proxy for an API server, as kubectl does.

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

/// A proxy's address that cannot be used. It is not quoted, since it may hold a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is not the address of a proxy; write http://HOST:PORT, or the same with https or socks5"
)]
pub struct ProxyError(&'static str);

/// The proxy that leads to a server, if there is one. `own` is the kubeconfig's `proxy-url`, which
/// gives way to nothing, and `variable` reads the environment.
pub fn choose(
    server: &Uri,
    own: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>, ProxyError> {
    let read = |name: &str| {
        let values = [name, &name.to_lowercase()].map(&variable).into_iter().flatten();
        values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    };
    let route = |address: &str, exempt: &str| {
        Matcher::builder().all(address).no(exempt).build().intercept(server)
    };
    if let Some(own) = own.filter(|own| !own.is_empty()) {
        return route(own, "").map(Some).ok_or(ProxyError("its `proxy-url`"));
    }
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let is_local = matches!(server.host(), Some("127.0.0.1" | "localhost" | "[::1]"));
    let exempt = exemptions(&read("NO_PROXY").unwrap_or_default(), server);
    // The matcher holds an address only against addresses, even where there is a `*`.
    let is_exempt = is_local
        || exempt.split(',').any(|entry| entry == "*")
        || route("proxy.invalid", &exempt).is_none();
    match read(name).filter(|_| !is_exempt) {
        Some(address) => route(&address, "").map(Some).ok_or(ProxyError(name)),
        None => Ok(None),
    }
}

/// Go's `NO_PROXY` in the form that the matcher reads, which has no `*.` and no ports.
fn exemptions(list: &str, server: &Uri) -> String {
    let usual_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let port = format!(":{}", server.port_u16().unwrap_or(usual_port));
    let entries = list.split([',', ' ']).filter(|entry| !entry.is_empty()).map(|entry| {
        let host = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        host.strip_prefix("*.").unwrap_or(host)
    });
    entries.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    fn chosen(server: &str, own: Option<&str>, proxy: &str, exempt: &str) -> String {
        let variable = |name: &str| match name {
            "https_proxy" => Some(proxy.to_owned()),
            "NO_PROXY" => Some(exempt.to_owned()),
            _ => None,
        };
        match super::choose(&server.parse().unwrap(), own, variable) {
            Ok(proxy) => proxy.map_or("direct".into(), |proxy| proxy.uri().to_string()),
            Err(error) => error.to_string(),
        }
    }

    #[rstest]
    #[case("", false)]
    #[case("other.example,", false)]
    #[case(",<local>, other.example", false)]
    #[case("api.lab.example:443", false)]
    #[case("ab.example", false)]
    #[case("other.example, .lab.example,", true)]
    #[case("*.lab.example", true)]
    #[case("api.lab.example:6443", true)]
    #[case("a.example lab.example", true)]
    #[case("*", true)]
    fn no_proxy_is_read_as_people_write_it(#[case] exempt: &str, #[case] direct: bool) {
        let expected = if direct { "direct" } else { "http://squid:3128/" };
        assert_eq!(chosen("https://api.lab.example:6443", None, "squid:3128", exempt), expected);
    }

    #[test]
    fn a_star_exempts_an_address_too() {
        assert_eq!(chosen("https://10.1.2.3:6443", None, "squid:3128", "*"), "direct");
    }

    #[rstest]
    #[case("https://10.1.2.3:6443", None, "http://squid", "direct")]
    #[case("https://10.1.2.3:6443", Some("socks5://jump:1080"), "", "socks5://jump:1080/")]
    #[case("https://localhost:6443", None, "http://squid", "direct")]
    #[case("https://10.1.2.3:6443", None, "ftp://squid", "direct")]
    #[case("https://api.example", None, "ftp://me:secret@squid", "HTTPS_PROXY is not the address")]
    fn only_a_proxy_that_is_used_must_be_valid(
        #[case] server: &str,
        #[case] own: Option<&str>,
        #[case] proxy: &str,
        #[case] expected: &str,
    ) {
        let chosen = chosen(server, own, proxy, "10.0.0.0/8");
        assert!(chosen.starts_with(expected) && !chosen.contains("secret"), "{chosen}");
    }
}
