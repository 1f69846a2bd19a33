//! The S3 operations that take several requests: uploads in parts, and listings in pages.

use super::http::{Bucket, Reply, Request};
use std::io::{self, ErrorKind, Read};

/// A failed request repeats no more than this. S3 wants at least 5 MiB in each part but the last.
pub(crate) const PART: usize = 8 << 20;
const MOST_PARTS: usize = 10_000;

impl Bucket {
    pub fn get(&self, key: &str) -> io::Result<Reply> {
        self.send(Request { method: "GET", key, ..Request::default() })
    }

    pub fn delete(&self, key: &str) -> io::Result<()> {
        self.send(Request { method: "DELETE", key, ..Request::default() }).map(drop)
    }

    /// The key must be new, or only ever get the same bytes, so that an object found there can only be this one.
    pub fn put(&self, key: &str, body: &[u8]) -> io::Result<()> {
        match self.put_from(key, body, body.len()) {
            Err(error) if error.kind() == ErrorKind::NotFound && self.holds(key, body.len())? => Ok(()),
            done => done,
        }
    }

    /// Has only a part at a time in memory. [`ErrorKind::NotFound`] says that the upload is gone: it was aborted, or an
    /// earlier attempt completed it and its reply was lost.
    pub(crate) fn put_from(&self, key: &str, mut source: impl Read, length: usize) -> io::Result<()> {
        if length <= PART {
            let mut body = Vec::new();
            source.read_to_end(&mut body)?;
            return self.send(Request { method: "PUT", key, body: &body, ..Request::default() }).map(drop);
        }
        let begun = self.send(Request { method: "POST", key, query: &[("uploads", "")], ..Request::default() })?;
        let upload = begun.fields("UploadId").pop().ok_or(io::Error::other("the server began no upload"))?;
        self.put_parts(key, &upload, source, length).inspect_err(|_| self.abort(key, &upload))
    }

    fn put_parts(&self, key: &str, upload: &str, mut source: impl Read, length: usize) -> io::Result<()> {
        let mut parts = String::new();
        let (size, body) = (PART.max(length.div_ceil(MOST_PARTS)), &mut Vec::new());
        for number in 1..=length.div_ceil(size) {
            body.clear();
            source.by_ref().take(size as u64).read_to_end(body)?;
            let query = &[("partNumber", &*number.to_string()), ("uploadId", upload)];
            let tag = self.send(Request { method: "PUT", key, query, body, header: None })?.tag;
            let tag = quick_xml::escape::escape(&tag);
            parts += &format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>");
        }
        let list = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>");
        let (query, header) = (&[("uploadId", upload)], Some(("content-type", "application/xml")));
        self.send(Request { method: "POST", key, query, header, body: list.as_bytes() }).map(drop)
    }

    /// Whether there is such an object, of that length.
    fn holds(&self, key: &str, length: usize) -> io::Result<bool> {
        let query = &[("list-type", "2"), ("prefix", key), ("max-keys", "1")];
        let page = self.send(Request { method: "GET", query, ..Request::default() })?;
        Ok(page.fields("Key") == [key] && page.fields("Size") == [length.to_string()])
    }

    pub fn abort(&self, key: &str, upload: &str) {
        _ = self.send(Request { method: "DELETE", key, query: &[("uploadId", upload)], ..Request::default() });
    }

    /// The keys that start with a prefix and have no slash after it.
    pub fn keys(&self, prefix: &str) -> io::Result<Vec<String>> {
        let (mut keys, mut token) = (Vec::new(), None);
        loop {
            let mut query = vec![("list-type", "2"), ("prefix", prefix), ("delimiter", "/")];
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let page = self.send(Request { method: "GET", query: &query, ..Request::default() })?;
            keys.extend(page.fields("Key"));
            let next = page.fields("NextContinuationToken").pop();
            match page.fields("IsTruncated").pop().as_deref() {
                Some("false") => return Ok(keys),
                Some("true") if next.is_some() && next != token => token = next,
                _ => return Err(io::Error::other("the server's listing is not in the form of S3")),
            }
        }
    }

    /// The first page of uploads that were begun and not ended, each a key and an id.
    pub fn uploads(&self, prefix: &str) -> io::Result<Vec<(String, String)>> {
        let query = &[("uploads", ""), ("prefix", prefix)];
        let page = self.send(Request { method: "GET", query, ..Request::default() })?;
        Ok(page.fields("Key").into_iter().zip(page.fields("UploadId")).collect())
    }
}
