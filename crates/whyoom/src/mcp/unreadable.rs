//! Requests whose text cannot be read, such as one with half of an emoji (`\ud83d`) in it.
//!
//! rmcp drops such a line, and the client then waits for ever. Here the line becomes a request for `METHOD` with the
//! same id, which the server answers with an error.

use rmcp::model::{CustomRequest, RequestId};
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

const METHOD: &str = "whyoom/unreadable";
const PIPE_BYTES: usize = 64 << 10;

/// The other fields are skipped, and so need not be valid text.
#[derive(Deserialize)]
struct Envelope {
    id: RequestId,
    #[serde(rename = "method")]
    _method: IgnoredAny,
}

/// `input`, with each unreadable request replaced.
pub fn replaced(input: impl AsyncRead + Send + Unpin + 'static) -> impl AsyncRead + Send + Unpin {
    let (reader, mut writer) = tokio::io::duplex(PIPE_BYTES);
    tokio::spawn(async move {
        let mut input = BufReader::new(input);
        loop {
            // A longer line passes in pieces, and rmcp refuses it.
            let mut limited = (&mut input).take(DEFAULT_MAX_LINE_LENGTH as u64);
            let mut line = Vec::new();
            if limited.read_until(b'\n', &mut line).await? == 0 {
                return std::io::Result::Ok(());
            }
            writer
                .write_all(&replacement(&line).unwrap_or(line))
                .await?;
        }
    });
    reader
}

fn replacement(line: &[u8]) -> Option<Vec<u8>> {
    let error = serde_json::from_slice::<Value>(line).err()?;
    let Envelope { id, .. } = serde_json::from_slice(line).ok()?;
    let reason = format!(
        "the request cannot be read ({error}). Its text may have been cut in the middle of a character; \
         send it again without that half"
    );
    let request =
        json!({"jsonrpc": "2.0", "id": id, "method": METHOD, "params": {"reason": reason}});
    Some(format!("{request}\n").into_bytes())
}

/// Why the request that this one stands for could not be read.
pub fn reason(request: &CustomRequest) -> Option<String> {
    let params = request
        .params
        .as_ref()
        .filter(|_| request.method == METHOD)?;
    Some(params["reason"].as_str()?.to_owned())
}
