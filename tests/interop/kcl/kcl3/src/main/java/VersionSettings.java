import software.amazon.kinesis.leases.LeaseManagementConfig;

class VersionSettings {
  static void shortenTimers(LeaseManagementConfig leases) {
    leases.leaseAssignmentIntervalMillis(leases.failoverTimeMillis());
    leases.dynamoDbLockBasedLeaderLeaseDurationInMillis(8000).dynamoDbLockBasedLeaderHeartbeatPeriodInMillis(2000);
    // With metrics off, it balances by throughput and does not ask the machine what it runs on.
    leases.workerUtilizationAwareAssignmentConfig().disableWorkerMetrics(true).workerMetricsReporterFreqInMillis(2000);
  }
}
