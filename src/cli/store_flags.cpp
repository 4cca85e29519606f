#include "cli/store_flags.hpp"

namespace weir::cli {

void add_store_flags(Command& command, StoreFlags& flags, ClientOptions& aws) {
  command.option("--store", "STORE",
                 "dynamodb[:TABLE] (default; the table has the group's name), or sqlite:PATH for one host",
                 [&flags](const std::string& text) {
                   if (text == "dynamodb") return;
                   const std::string kind = text.substr(0, text.find(':'));
                   if ((kind != "dynamodb" && kind != "sqlite") || text.size() <= kind.size() + 1)
                     throw UsageError{"use dynamodb, dynamodb:TABLE or sqlite:PATH"};
                   (kind == "sqlite" ? flags.sqlite_path : flags.table) = text.substr(kind.size() + 1);
                 });
  command.option("--store-role-arn", "ARN", "A role to assume for DynamoDB", into(aws.dynamodb.role_arn));
}

std::shared_ptr<LeaseStore> open_store(const StoreFlags& flags, const Client& client) {
  return flags.sqlite_path.empty() ? dynamodb_store(client, flags.table) : sqlite_store(flags.sqlite_path);
}

}  // namespace weir::cli
