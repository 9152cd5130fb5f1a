//! A cause's page in the manual. `whyoom causes` and `docs/causes.md` are both drawn from these.

pub struct Page {
    /// Short, since a report lists it among the other possible causes.
    pub meaning: &'static str,
    pub evidence: &'static str,
    pub look_alikes: &'static str,
    pub fix: &'static str,
    /// Where the facts behind the rule can be checked.
    pub sources: &'static str,
}
