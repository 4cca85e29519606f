#include "aws/signer.hpp"

#include <algorithm>

#include "aws/encoding.hpp"
#include "base/text.hpp"

namespace weir::aws {
namespace {

// "20270102T100000Z"
std::string compact_time(Timestamp time) {
  std::string text = to_iso8601(time);
  text.resize(text.find('.'));
  std::erase_if(text, [](char letter) { return letter == '-' || letter == ':'; });
  return text + 'Z';
}

// Cuts the text before the next separator off the front of `rest`.
std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view first = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  return first;
}

void append_query(std::string& out, std::string_view query) {
  std::vector<std::pair<std::string_view, std::string_view>> parameters;
  while (!query.empty()) {
    std::string_view value = take_until(query, '&');
    const std::string_view name = take_until(value, '=');
    parameters.emplace_back(name, value);
  }
  std::ranges::sort(parameters);
  std::string_view separator;
  for (const auto& [name, value] : parameters) out += cat(std::exchange(separator, "&"), name, "=", value);
}

void append_header(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(":");
  value = trim(value);
  for (auto run = value.find("  "); run != value.npos; run = value.find("  ")) {
    out += value.substr(0, run);
    value.remove_prefix(run + 1);
  }
  out.append(value).append("\n");
}

std::string canonical_request(const SigningInput& input, const Headers& headers, std::string_view names) {
  std::string_view query = input.path;
  const std::string_view path = take_until(query, '?');
  std::string out;
  out.reserve(512);
  out.append(input.method).append("\n");
  // Every service but S3 encodes the path a second time.
  if (input.service == "s3" || path == "/") {
    out += path;
  } else {
    out += encode_path(path);
  }
  out += '\n';
  append_query(out, query);
  out += '\n';
  for (const auto& [name, value] : headers) append_header(out, name, value);
  out.append("\n").append(names).append("\n").append(input.body_hash);
  return out;
}

}  // namespace

void Signer::sign(const SigningInput& input, const Credentials& credentials, Headers& headers) {
  const std::string time = compact_time(input.time);
  headers.emplace_back("x-amz-date", time);
  if (!credentials.session_token.empty())
    headers.emplace_back("x-amz-security-token", credentials.session_token);
  std::ranges::sort(headers);
  std::string names;
  for (const auto& header : headers) names.append(names.empty() ? "" : ";").append(header.first);

  const std::string scope = cat(time.substr(0, 8), "/", input.region, "/", input.service, "/aws4_request");
  const std::string request_hash = to_hex(sha256(canonical_request(input, headers, names)));
  const std::string signature = hmac_sha256(key_for(scope, credentials.secret_access_key),
                                            cat("AWS4-HMAC-SHA256\n", time, "\n", scope, "\n", request_hash));
  headers.emplace_back("authorization",
                       cat("AWS4-HMAC-SHA256 Credential=", credentials.access_key_id, "/", scope,
                           ", SignedHeaders=", names, ", Signature=", to_hex(signature)));
}

const std::string& Signer::key_for(const std::string& scope, const std::string& secret) {
  if (scope != scope_ || secret != secret_) {
    key_ = "AWS4" + secret;
    for (std::string_view rest = scope; !rest.empty();) key_ = hmac_sha256(key_, take_until(rest, '/'));
    scope_ = scope;
    secret_ = secret;
  }
  return key_;
}

}  // namespace weir::aws
