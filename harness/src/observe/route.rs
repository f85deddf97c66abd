//! Finds where an OpenShift Route is served, and who signs for it.

use super::{Api, ApiError};
use crate::journal::Fields;

const INGRESS_CA: &str =
    "/api/v1/namespaces/openshift-config-managed/configmaps/default-ingress-cert";

impl Api {
    /// The address at each router that has admitted a Route, as `https://host/path`.
    pub async fn route_urls(&self, namespace: &str, name: &str) -> Result<Vec<String>, ApiError> {
        let path = format!("/apis/route.openshift.io/v1/namespaces/{namespace}/routes/{name}");
        let route = self.get_path(&path).await?;
        let scheme = if route.at("spec.tls").is_null() { "http" } else { "https" };
        let admitting = route.items("status.ingress").iter().filter(|router| {
            let mut conditions = router.items("conditions").iter();
            !conditions.any(|one| one["type"] == "Admitted" && one["status"] == "False")
        });
        let hosts = admitting.map(|router| router.text("host")).chain([route.text("spec.host")]);
        let mut urls: Vec<_> = hosts
            .filter(|host| !host.is_empty())
            .map(|host| {
                format!("{scheme}://{host}{}", route.text("spec.path").trim_end_matches('/'))
            })
            .collect();
        urls.dedup();
        Ok(urls)
    }

    /// The certificates that sign for the default router, in PEM, if they may be read.
    pub async fn ingress_authorities(&self) -> Option<String> {
        let map = self.get_path(INGRESS_CA).await.ok()?;
        crate::model::Tree::as_str(&map.at("data")["ca-bundle.crt"]).map(str::to_owned)
    }
}
