#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "model/subscription.hpp"

// Replies in the service's forms. It writes members in alphabetical order, and so does all code here.
namespace weir::server {

enum class Encoding { json, cbor };

std::string_view content_type(Encoding encoding);

void append_value(std::string& out, const Json& value, Encoding encoding);
Json error_body(const Error& error);
Json describe_range(const HashRange& range);

// A GetRecords reply.
void append_page(std::string& out, const model::Poll& poll, Encoding encoding);

// A PutRecords reply. `failure` gives the error of an entry that was not stored.
void append_receipts(std::string& out, std::span<const model::Receipt> receipts, bool encrypted,
                     const std::function<Error(const model::Receipt&)>& failure, Encoding encoding);

// The frames of a subscription's event stream.
void append_initial_frame(std::string& out, Encoding encoding);
void append_event_frame(std::string& out, const model::Subscription::Event& event, Encoding encoding);
void append_error_frame(std::string& out, const Error& error, Encoding encoding);

}  // namespace weir::server
