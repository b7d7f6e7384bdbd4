use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "bench.setpoint.dev", version = "v1", kind = "Website", namespaced, status = "Status", schema = "disabled")]
pub struct WebsiteSpec {
    pub image: String,
    pub replicas: i32,
    pub page: String,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<i64>,
    pub observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "bench.setpoint.dev", version = "v1", kind = "Gadget", namespaced, status = "Status", schema = "disabled")]
pub struct GadgetSpec {
    image: String,
    host: String,
    replicas: i32,
    env: Vec<Variable>,
    ports: Vec<Port>,
    resources: Resources,
    storage: Storage,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Port {
    name: String,
    port: i32,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Amounts {
    cpu: String,
    memory: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Resources {
    requests: Amounts,
    limits: Amounts,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Storage {
    size: String,
    class_name: String,
}
