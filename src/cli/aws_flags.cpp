#include "cli/aws_flags.hpp"

#include "cli/session.hpp"

namespace weir::cli {

void add_aws_flags(Command& command, ClientOptions& options) {
  command.section = "AWS (by default from the AWS_* variables and config files)";
  command.option("--region", "REGION", "", into(options.region));
  command.option("--profile", "NAME", "", into(options.profile));
  command.option("--role-arn", "ARN", "A role to assume", into(options.role_arn));
  command.option("--proxy", "URL", "An HTTP proxy", into(options.proxy));
  command.option("--ca-bundle", "FILE", "Certificates to trust in place of the system's",
                 into(options.ca_bundle));
  command.option("--endpoint", "URL", "For all services. On loopback it needs no region or keys",
                 into(options.endpoint));
  command.option("--dynamodb-endpoint", "URL", "For DynamoDB and its streams",
                 into(options.dynamodb.endpoint));
  command.option("--s3-endpoint", "URL", "For S3", into(options.s3.endpoint));
}

Client connect(ClientOptions options, Session& session) {
  options.log = session.log_callback();
  return Client{options};
}

}  // namespace weir::cli
