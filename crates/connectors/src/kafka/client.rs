//! What consumers and producers share: Java's properties in librdkafka's terms, and the meaning of each error.

use crate::endpoint::Endpoint;
use crate::link::{Notices, lock};
use crate::message::{Outcome, Trouble, fatal};
use crate::wire::Wire;
use rdkafka::ClientContext;
use rdkafka::config::ClientConfig;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaConfRes;
use std::sync::Mutex;
use std::time::Duration;

pub(super) const TIMEOUT: Duration = Duration::from_secs(5);

/// Exactly once rests on these.
const OURS: &[&str] = &["enable.auto.commit", "enable.partition.eof", "transactional.id"];

/// A misspelt property is reported to `notices`, since many of Java's have no counterpart.
pub(super) fn config(endpoint: &Endpoint, notices: &Notices, defaults: &[(&str, &str)]) -> Outcome<ClientConfig> {
    let mut config = ClientConfig::new();
    config.set("client.id", endpoint.text("clientId").unwrap_or("splume")).set("socket.keepalive.enable", "true");
    defaults.iter().for_each(|(name, value)| _ = config.set(*name, *value));
    if !endpoint.all("address").is_empty() {
        config.set("bootstrap.servers", endpoint.all("address").join(","));
    }
    let (is_tls, user) = (Wire::wants_tls(endpoint)?, endpoint.text("user"));
    config.set(
        "security.protocol",
        [["plaintext", "ssl"], ["sasl_plaintext", "sasl_ssl"]][usize::from(user.is_some())][usize::from(is_tls)],
    );
    if let Some(user) = user {
        config
            .set("sasl.mechanism", "PLAIN")
            .set("sasl.username", user)
            .set("sasl.password", endpoint.needed("password")?);
    }
    for (name, ours) in [
        ("ssl.ca.location", "caFile"),
        ("ssl.certificate.location", "certificateFile"),
        ("ssl.key.location", "certificateFile"),
    ] {
        endpoint.path(ours).into_iter().for_each(|path| _ = config.set(name, path.to_string_lossy()));
    }
    for (name, value) in endpoint.under("properties.") {
        let value = value.replace("{applicationDir}", &endpoint.directory.to_string_lossy());
        let quoted = |key: &str| Some(value.split_once(key)?.1.split('"').nth(1)?.to_owned());
        match name {
            "sasl.jaas.config" => match quoted("username").zip(quoted(" password")) {
                Some((user, password)) => _ = config.set("sasl.username", user).set("sasl.password", password),
                None => return fatal("`sasl.jaas.config` must give a `username` and a `password`"),
            },
            "max.request.size" => _ = config.set("message.max.bytes", value),
            // librdkafka knows both names of these, and would take either value.
            "delivery.timeout.ms" => _ = config.set("message.timeout.ms", value),
            "queue.buffering.max.ms" => _ = config.set("linger.ms", value),
            "sasl.mechanisms" => _ = config.set("sasl.mechanism", value),
            "metadata.broker.list" => _ = config.set("bootstrap.servers", value),
            "ssl.truststore.location" => _ = config.set("ssl.ca.location", value),
            _ if name.ends_with("serializer") && value.starts_with("org.apache.kafka.common.serialization.") => {}
            _ if OURS.contains(&name) => {
                notices.warn(format!("the Kafka property `{name}` is not used: splume sets it"))
            }
            _ => match ClientConfig::new().set(name, &value).create_native_config() {
                Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
                    notices.warn(format!("the Kafka property `{name}` is not used: librdkafka has no such one"));
                }
                _ => _ = config.set(name, value),
            },
        }
    }
    if config.get("bootstrap.servers").is_none() {
        return fatal("no broker is named; set the property `bootstrap.servers`");
    }
    Ok(config)
}

/// Keeps the client's last complaint, which says more than the error of the call that fails.
#[derive(Default)]
pub(super) struct Ear {
    pub complaint: Mutex<Option<(KafkaError, String)>>,
    pub undelivered: Mutex<Option<KafkaError>>,
}

impl Ear {
    pub fn explain(&self, trouble: Trouble) -> Trouble {
        match (trouble, lock(&self.complaint).take()) {
            (Trouble::Passing(_), Some((error, reason))) => match error.into() {
                Trouble::Passing(_) => Trouble::Passing(reason),
                Trouble::Fatal(_) => Trouble::Fatal(reason),
            },
            (trouble, _) => trouble,
        }
    }
}

impl ClientContext for Ear {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) && !matches!(error, KafkaError::PartitionEOF(_)) {
            *lock(&self.complaint) = Some((error, reason.into()));
        }
    }
}

impl ConsumerContext for Ear {}

impl ProducerContext for Ear {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            lock(&self.undelivered).get_or_insert_with(|| error.clone());
        }
    }
}

impl From<KafkaError> for Trouble {
    fn from(error: KafkaError) -> Trouble {
        match (&error, error.rdkafka_error_code()) {
            // Its own text would show the value, which may be a secret.
            (KafkaError::ClientConfig(_, why, name, value), _) => {
                let help = if why.contains("OpenSSL") { "; build splume with the feature `kafka-tls`" } else { "" };
                Trouble::Fatal(format!(
                    "the property `{name}`: {}{help}",
                    why.replace(&format!("\"{value}\""), "given")
                ))
            }
            (KafkaError::ClientCreation(why), _) => Trouble::Fatal(why.clone()),
            (_, Some(Code::AutoOffsetReset | Code::OffsetOutOfRange)) => {
                Trouble::Fatal("messages were deleted before they were read".into())
            }
            (
                _,
                Some(
                    Code::Authentication
                    | Code::SaslAuthenticationFailed
                    | Code::UnsupportedSASLMechanism
                    | Code::TopicAuthorizationFailed
                    | Code::GroupAuthorizationFailed
                    | Code::ClusterAuthorizationFailed
                    | Code::TransactionalIdAuthorizationFailed
                    | Code::InvalidTransactionTimeout
                    | Code::MessageSizeTooLarge
                    | Code::MessageBatchTooLarge
                    | Code::InvalidTimestamp
                    | Code::InvalidTopic
                    | Code::InvalidRecord
                    | Code::UnknownPartition
                    | Code::NotImplemented
                    | Code::BadCompression,
                ),
            ) => Trouble::Fatal(error.to_string()),
            _ => Trouble::Passing(error.to_string()),
        }
    }
}
