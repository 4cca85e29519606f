// Bare loops on the AWS SDK for Go v2. The jobs are described in bench/support/contender.py.
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
)

const (
	maxEntries      = 500
	maxRequestBytes = 4_000_000
)

var (
	ctx   = context.Background()
	input = bufio.NewScanner(os.Stdin)
)

type tally struct{ count, checksum int }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mark(words ...any) {
	fmt.Println(words...)
	input.Scan()
}

func readShard(client *kinesis.Client, stream string, shard *string) (seen tally) {
	iterator := must(client.GetShardIterator(ctx, &kinesis.GetShardIteratorInput{
		StreamName: &stream, ShardId: shard, ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
	})).ShardIterator
	for {
		page := must(client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: iterator, Limit: aws.Int32(10_000)}))
		for i := range page.Records {
			data := page.Records[i].Data
			seen.count++
			seen.checksum += len(data) + int(data[0]) + int(data[len(data)/2]) + int(data[len(data)-1])
		}
		if len(page.Records) == 0 || *page.MillisBehindLatest == 0 {
			return seen
		}
		iterator = page.NextShardIterator
	}
}

func read(client *kinesis.Client, stream string) {
	shards := must(client.ListShards(ctx, &kinesis.ListShardsInput{StreamName: &stream})).Shards
	mark("ready")
	results := make(chan tally)
	for _, shard := range shards {
		go func() { results <- readShard(client, stream, shard.ShardId) }()
	}
	var total tally
	for range shards {
		seen := <-results
		total.count += seen.count
		total.checksum += seen.checksum
	}
	mark("done", total.count, total.checksum)
}

func write(client *kinesis.Client, stream string, count int, corpus string) {
	payloads := bytes.Split(bytes.TrimSuffix(must(os.ReadFile(corpus)), []byte("\n")), []byte("\n"))
	entries := make([]types.PutRecordsRequestEntry, 0, maxEntries)
	mark("ready")
	for next := 0; next < count; {
		entries = entries[:0]
		for size := 0; next < count && len(entries) < maxEntries && size < maxRequestBytes; next++ {
			payload := payloads[next%len(payloads)]
			entries = append(entries, types.PutRecordsRequestEntry{Data: payload, PartitionKey: aws.String(strconv.Itoa(next))})
			size += len(payload)
		}
		reply := must(client.PutRecords(ctx, &kinesis.PutRecordsInput{StreamName: &stream, Records: entries}))
		if aws.ToInt32(reply.FailedRecordCount) != 0 {
			panic("the server refused records")
		}
	}
	mark("done", count, 0)
}

func main() {
	client := kinesis.New(kinesis.Options{
		Region:       "us-east-1",
		BaseEndpoint: aws.String(os.Getenv("AWS_ENDPOINT_URL_KINESIS")),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
	for input.Scan() {
		job := map[string]string{}
		for _, word := range strings.Fields(input.Text()) {
			name, value, _ := strings.Cut(word, "=")
			job[name] = value
		}
		switch job["do"] {
		case "read":
			read(client, job["stream"])
		case "write":
			write(client, job["stream"], must(strconv.Atoi(job["count"])), job["corpus"])
		default:
			panic("unknown job " + job["do"])
		}
		fmt.Println("idle")
	}
}
