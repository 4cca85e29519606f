import software.amazon.kinesis.leases.LeaseManagementConfig;

class VersionSettings {
  /** KCL 2 derives all of its lease timers from the failover time. */
  static void shortenTimers(LeaseManagementConfig leases) {}
}
