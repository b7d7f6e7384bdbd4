use crate::kinds::{Status, Website};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Resource, ResourceExt};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{fmt::Debug, sync::Arc};

pub const SITE_LABEL: &str = "bench.setpoint.dev/site";

pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Serialize + Send + Sync + 'static {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Serialize + Send + Sync + 'static> Kind for K {}

pub struct Children<K: Kind> {
    pub api: Api<K>,
    pub cache: Store<K>,
}

pub struct Context {
    pub websites: Api<Website>,
    pub config_maps: Children<ConfigMap>,
    pub deployments: Children<Deployment>,
    pub services: Children<Service>,
}

fn contains(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, value)| contains(&live[key], value)),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| contains(a, b)),
        _ => live == wanted,
    }
}

impl<K: Kind> Children<K> {
    /// Compares the body with the cached child, so a settled Website costs no request.
    async fn keep(&self, site: &Website, mut body: Value) -> kube::Result<Arc<K>> {
        let name = site.name_any();
        body["apiVersion"] = json!(K::api_version(&()));
        body["kind"] = json!(K::kind(&()));
        body["metadata"] = json!({ "name": name, "labels": { SITE_LABEL: name }, "ownerReferences": [site.controller_owner_ref(&())] });
        let key = ObjectRef::new(&name).within(site.meta().namespace.as_deref().unwrap_or_default());
        match self.cache.get(&key) {
            Some(live) if contains(&json!(*live), &body) => Ok(live),
            _ => self.api.patch(&name, &PatchParams::apply("bench").force(), &Patch::Apply(body)).await.map(Arc::new),
        }
    }
}

pub async fn reconcile(site: &Website, context: &Context) -> kube::Result<()> {
    let (name, spec) = (site.name_any(), &site.spec);
    let labels = json!({ SITE_LABEL: name });
    let web = json!({
        "name": "web",
        "image": spec.image,
        "ports": [{ "containerPort": 8080 }],
        "volumeMounts": [{ "name": "page", "mountPath": "/srv" }],
    });
    let pod = json!({ "containers": [web], "volumes": [{ "name": "page", "configMap": { "name": name } }] });
    let template = json!({ "metadata": { "labels": labels }, "spec": pod });
    context.config_maps.keep(site, json!({ "data": { "index.html": spec.page } })).await?;
    let body = json!({ "spec": { "replicas": spec.replicas, "selector": { "matchLabels": labels }, "template": template } });
    let deployment = context.deployments.keep(site, body).await?;
    let ports = json!([{ "name": "http", "port": 80, "targetPort": 8080 }]);
    context.services.keep(site, json!({ "spec": { "selector": labels, "ports": ports } })).await?;

    let is_ready = deployment.status.as_ref().is_some_and(|status| {
        status.observed_generation == deployment.meta().generation && status.available_replicas == Some(spec.replicas)
    });
    let (value, reason) = if is_ready { ("True", "Reconciled") } else { ("False", "Progressing") };
    let unchanged = site.status.iter().flat_map(|status| &status.conditions).find(|each| each.status == value);
    let ready = Condition {
        type_: "Ready".into(),
        status: value.into(),
        reason: reason.into(),
        message: String::new(),
        observed_generation: site.meta().generation,
        last_transition_time: unchanged.map_or_else(|| Time(Timestamp::now()), |each| each.last_transition_time.clone()),
    };
    let status = Status {
        url: Some(format!("http://{name}")),
        stamp: None,
        observed_generation: site.meta().generation,
        conditions: vec![ready],
    };
    if site.status.as_ref() != Some(&status) {
        context.websites.patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({ "status": status }))).await?;
    }
    Ok(())
}
