//! Pub/Sub's REST API: pulls messages, and keeps them leased until they are acknowledged.
//!
//! Google's own crate pulls only by gRPC, which it cannot send through a proxy, and does not report failed
//! acknowledgements.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use base64::Engine;
use futures::future::try_join_all;
use jiff::Timestamp;
use net::google::Service;
use net::{Error, ErrorKind, Pending, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

/// After a crash, messages come again when this has passed.
const LEASE_SECONDS: u32 = 15;
/// Well within the shortest deadline that a subscription can have, which is ten seconds.
const BETWEEN_RENEWALS: Duration = Duration::from_secs(4);
/// One pull may bring few messages even if many wait.
const PULLS_AT_ONCE: usize = 2;
const MESSAGES_PER_PULL: usize = 1000;
/// A request may have 512 kB, and an id takes about 200 bytes.
const IDS_PER_REQUEST: usize = 1000;
/// The pause after a pull that has brought nothing, or while too many messages are leased.
const IDLE_PAUSE: Duration = Duration::from_millis(50);

/// A message, as the API spells it in JSON.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    /// Its id, which a redelivery has too.
    pub message_id: String,
    /// Its attributes.
    pub attributes: HashMap<String, String>,
    /// In base64.
    data: String,
    /// When it was published.
    pub publish_time: Option<Timestamp>,
}

impl Message {
    /// Its payload.
    pub fn data(&self) -> Vec<u8> {
        base64::engine::general_purpose::STANDARD.decode(&self.data).unwrap_or_default()
    }
}

/// Stands for one delivery of a message.
pub type AckId = String;

/// A subscription that exists.
#[derive(Clone)]
pub struct Subscription {
    service: Service,
    /// `projects/PROJECT/subscriptions/NAME`.
    pub name: String,
}

impl Subscription {
    /// The subscription with this name. With a `topic` it is made if need be, and then never expires.
    pub fn open(name: &str, topic: Option<&str>) -> Result<Self> {
        let service = Service::at("https://pubsub.googleapis.com", "PUBSUB_EMULATOR_HOST");
        let subscription = Self { service, name: name.to_owned() };

        let Err(error) = net::wait(subscription.call(Method::GET, "", None)) else { return Ok(subscription) };
        match topic {
            Some(topic) if error.kind == ErrorKind::Missing => net::wait(subscription.create(topic))?,
            // Whoever may only consume from a subscription can still try to pull from it.
            None if error.kind == ErrorKind::Denied => net::wait(subscription.check_may_pull())?,
            _ => return Err(error),
        }
        Ok(subscription)
    }

    /// Starts to pull. It pauses while `max_leased` messages are neither acknowledged nor given back.
    pub fn listen(self, max_leased: usize) -> Subscriber {
        let shared = Arc::new(Shared { subscription: self, leased: Mutex::default() });
        let (sender, deliveries) = channel();

        let mut pulls = Vec::new();
        for _ in 0..PULLS_AT_ONCE {
            pulls.push(net::start(shared.clone().keep_pulling(max_leased, sender.clone())));
        }
        let renewals = net::start(shared.clone().keep_renewing());
        Subscriber { shared, deliveries, pulls, _renewals: renewals }
    }

    /// Makes the subscription, unless another process has just done so.
    async fn create(&self, topic: &str) -> Result<()> {
        let settings = json!({ "topic": topic, "ackDeadlineSeconds": LEASE_SECONDS, "expirationPolicy": {} });
        Error::unless(ErrorKind::Conflict, self.call(Method::PUT, "", Some(settings)).await)?;
        Ok(())
    }

    /// Pulls a message, if one waits, and gives it back.
    async fn check_may_pull(&self) -> Result<()> {
        let messages = self.pull(json!({ "maxMessages": 1, "returnImmediately": true })).await?;
        let ids: Vec<_> = messages.into_iter().map(|(id, _)| id).collect();
        self.give_back(&ids).await
    }

    /// An idle subscription may hold a pull for longer than a reply may stall. A second pull tells that from an outage.
    async fn wait_for_messages(&self) -> Pulled {
        match timeout(net::read_timeout() * 3 / 4, self.pull(json!({ "maxMessages": MESSAGES_PER_PULL }))).await {
            Ok(pulled) => pulled,
            Err(_) => self.pull(json!({ "maxMessages": MESSAGES_PER_PULL, "returnImmediately": true })).await,
        }
    }

    async fn pull(&self, request: Value) -> Result<Vec<(AckId, Message)>> {
        let mut reply = self.call(Method::POST, ":pull", Some(request)).await?;

        let mut messages = Vec::new();
        for received in reply["receivedMessages"].as_array_mut().into_iter().flatten() {
            let Some(id) = received["ackId"].as_str().map(str::to_owned) else { continue };
            let message = serde_json::from_value(received["message"].take()).unwrap_or_default();
            messages.push((id, message));
        }
        Ok(messages)
    }

    /// Ends the leases of these messages, so that they come again at once.
    async fn give_back(&self, ids: &[AckId]) -> Result<()> {
        self.set_deadline(ids, 0).await
    }

    async fn set_deadline(&self, ids: &[AckId], seconds: u32) -> Result<()> {
        self.call_with_ids(":modifyAckDeadline", ids, json!({ "ackDeadlineSeconds": seconds })).await
    }

    /// Makes as many calls as the ids need, side by side.
    async fn call_with_ids(&self, verb: &str, ids: &[AckId], body: Value) -> Result<()> {
        let call = |ids: &[AckId]| {
            let mut body = body.clone();
            body["ackIds"] = ids.into();
            self.call(Method::POST, verb, Some(body))
        };
        try_join_all(ids.chunks(IDS_PER_REQUEST).map(call)).await?;
        Ok(())
    }

    /// `verb` is empty, or a custom method such as `:pull`.
    async fn call(&self, method: Method, verb: &str, body: Option<Value>) -> Result<Value> {
        let path = format!("v1/{}{verb}", self.name);
        let segments: Vec<_> = path.split('/').collect();

        let mut request = self.service.request(method, &segments)?;
        if let Some(body) = body {
            request = request.json(&body);
        }
        self.service.call(request).await
    }
}

/// Some messages, or why none came. Pulling goes on after a failure.
pub type Pulled = Result<Vec<(AckId, Message)>>;

/// Pulls in the background. When it is dropped, what is not acknowledged is given back.
pub struct Subscriber {
    shared: Arc<Shared>,
    deliveries: Receiver<Pulled>,
    pulls: Vec<Pending<()>>,
    _renewals: Pending<()>,
}

/// What a subscriber shares with its background tasks.
struct Shared {
    subscription: Subscription,
    /// The messages that have been pulled, and neither acknowledged nor given back.
    leased: Mutex<HashSet<AckId>>,
}

impl Shared {
    fn leased(&self) -> MutexGuard<'_, HashSet<AckId>> {
        self.leased.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn keep_pulling(self: Arc<Self>, max_leased: usize, sender: Sender<Pulled>) {
        let mut last_pull_failed = false;
        loop {
            if self.leased().len() >= max_leased {
                sleep(IDLE_PAUSE).await;
                continue;
            }

            let pulled = self.subscription.wait_for_messages().await;
            if let Ok(messages) = &pulled {
                // An empty pull is passed on only to say that a failure is over.
                if messages.is_empty() && !last_pull_failed {
                    sleep(IDLE_PAUSE).await;
                    continue;
                }
                self.leased().extend(messages.iter().map(|(id, _)| id.clone()));
            }

            last_pull_failed = pulled.is_err();
            sender.send(pulled).ok();
            if last_pull_failed {
                sleep(BETWEEN_RENEWALS).await;
            }
        }
    }

    async fn keep_renewing(self: Arc<Self>) {
        loop {
            let ids: Vec<_> = self.leased().iter().cloned().collect();
            let next_renewal = Instant::now() + BETWEEN_RENEWALS;
            // If this fails the messages come again, which is harmless.
            timeout_at(next_renewal, self.subscription.set_deadline(&ids, LEASE_SECONDS)).await.ok();
            sleep_until(next_renewal).await;
        }
    }
}

impl Subscriber {
    /// What has come, or comes within `timeout`.
    pub fn next(&self, timeout: Duration) -> Option<Pulled> {
        self.deliveries.recv_timeout(timeout).ok()
    }

    /// Says that these messages need not come again. After a failure they will.
    pub fn acknowledge(&self, ids: &[AckId]) -> Result<()> {
        let acknowledged = net::wait(self.shared.subscription.call_with_ids(":acknowledge", ids, json!({})));
        let mut leased = self.shared.leased();
        for id in ids {
            leased.remove(id);
        }
        acknowledged
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        // Pulling stops first, so that no message is leased afterwards.
        self.pulls.clear();

        let ids: Vec<_> = self.shared.leased().drain().collect();
        let give_back = self.shared.subscription.give_back(&ids);
        // A timer can be made only within the runtime.
        net::wait(async { timeout(BETWEEN_RENEWALS, give_back).await }).ok();
    }
}
