module sdkloop

go 1.24

require (
	github.com/aws/aws-sdk-go-v2 v1.49.0
	github.com/aws/aws-sdk-go-v2/service/kinesis v1.58.0
)
