<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>weir.interop</groupId>
    <artifactId>peers</artifactId>
    <version>1</version>
  </parent>
  <artifactId>kcl3</artifactId>

  <properties>
    <shared.sources>${project.basedir}/../worker</shared.sources>
  </properties>

  <dependencies>
    <dependency>
      <groupId>software.amazon.kinesis</groupId>
      <artifactId>amazon-kinesis-client</artifactId>
      <version>3.5.1</version>
    </dependency>
  </dependencies>
</project>
