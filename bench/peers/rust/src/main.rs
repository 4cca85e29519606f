//! Bare loops on the AWS SDK for Rust. The jobs are described in bench/support/contender.py.

use aws_sdk_kinesis::Client;
use aws_sdk_kinesis::config::{Config, Credentials, Region};
use aws_sdk_kinesis::primitives::Blob;
use aws_sdk_kinesis::types::{PutRecordsRequestEntry, Record, ShardIteratorType};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use tokio::task::JoinSet;

const MAX_ENTRIES: usize = 500;
const MAX_REQUEST_BYTES: usize = 4_000_000;

#[derive(Default)]
struct Tally {
    count: usize,
    checksum: usize,
}

impl Tally {
    fn touch(&mut self, records: &[Record]) {
        for record in records {
            let data = record.data.as_ref();
            let size = data.len();
            self.count += 1;
            self.checksum += size + data[0] as usize + data[size / 2] as usize + data[size - 1] as usize;
        }
    }
}

fn next_line() -> Option<String> {
    std::io::stdin().lines().next().map(Result::unwrap)
}

fn mark(line: &str) {
    println!("{line}");
    next_line();
}

async fn read_shard(client: Client, stream: String, shard: String) -> Tally {
    let request = client.get_shard_iterator().stream_name(stream).shard_id(shard);
    let first = request.shard_iterator_type(ShardIteratorType::TrimHorizon).send().await.unwrap();
    let mut iterator = first.shard_iterator;
    let mut tally = Tally::default();
    loop {
        let page = client.get_records().set_shard_iterator(iterator).limit(10_000).send().await.unwrap();
        tally.touch(&page.records);
        if page.records.is_empty() || page.millis_behind_latest == Some(0) {
            return tally;
        }
        iterator = page.next_shard_iterator;
    }
}

async fn read(client: &Client, stream: &str) {
    let shards = client.list_shards().stream_name(stream).send().await.unwrap().shards.unwrap();
    mark("ready");
    let mut readers = JoinSet::new();
    for shard in shards {
        readers.spawn(read_shard(client.clone(), stream.to_owned(), shard.shard_id));
    }
    let tallies = readers.join_all().await;
    let count: usize = tallies.iter().map(|tally| tally.count).sum();
    let checksum: usize = tallies.iter().map(|tally| tally.checksum).sum();
    mark(&format!("done {count} {checksum}"));
}

async fn write(client: &Client, stream: &str, count: usize, corpus: &str) {
    let text = std::fs::read_to_string(corpus).unwrap();
    let payloads: Vec<&str> = text.lines().collect();
    mark("ready");
    let mut next = 0;
    while next < count {
        let mut entries = Vec::with_capacity(MAX_ENTRIES);
        let mut bytes = 0;
        while next < count && entries.len() < MAX_ENTRIES && bytes < MAX_REQUEST_BYTES {
            let payload = payloads[next % payloads.len()];
            let entry = PutRecordsRequestEntry::builder().partition_key(next.to_string());
            entries.push(entry.data(Blob::new(payload)).build().unwrap());
            bytes += payload.len();
            next += 1;
        }
        let reply = client.put_records().stream_name(stream).set_records(Some(entries)).send().await.unwrap();
        assert_eq!(reply.failed_record_count.unwrap_or(0), 0);
    }
    mark(&format!("done {count} 0"));
}

// One thread costs less CPU per record than the work-stealing runtime.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let http = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring));
    let config = Config::builder()
        .http_client(http.build_https())
        .region(Region::new("us-east-1"))
        .credentials_provider(Credentials::new("test", "test", None, None, "benchmark"))
        .endpoint_url(std::env::var("AWS_ENDPOINT_URL_KINESIS").unwrap());
    let client = Client::from_conf(config.build());
    while let Some(line) = next_line() {
        let job: std::collections::HashMap<_, _> = line.split(' ').filter_map(|word| word.split_once('=')).collect();
        match job["do"] {
            "read" => read(&client, job["stream"]).await,
            "write" => write(&client, job["stream"], job["count"].parse().unwrap(), job["corpus"]).await,
            other => panic!("unknown job {other}"),
        }
        println!("idle");
    }
}
