<?xml version="1.0" encoding="UTF-8"?>
<!--
  Beam's job server for Flink, assembled from Beam's Flink runner and its dependencies. It is for
  Maven mirrors that carry those but not the ready-made beam-runners-flink-*-job-server.

    mvn -f pom.xml package -Doutput=/some/folder     writes /some/folder/job-server.jar
-->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>highbeam</groupId>
  <artifactId>flink-job-server</artifactId>
  <version>1</version>

  <properties>
    <beam.version>2.77.0</beam.version>
    <flink.minor>1.20</flink.minor>
    <output>${project.basedir}/target</output>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-runners-flink-${flink.minor}</artifactId>
      <version>${beam.version}</version>
    </dependency>
    <dependency>
      <!-- Flink's own version, so that the jar may lie in Flink's lib/ without silencing its logs. -->
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${output}</directory>
    <finalName>job-server</finalName>
    <plugins>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <version>3.6.0</version>
        <executions>
          <execution>
            <phase>package</phase>
            <goals><goal>shade</goal></goals>
            <configuration>
              <createDependencyReducedPom>false</createDependencyReducedPom>
              <filters>
                <filter>
                  <!-- A dependency's signature does not hold for the merged jar. -->
                  <artifact>*:*</artifact>
                  <excludes>
                    <exclude>META-INF/*.SF</exclude>
                    <exclude>META-INF/*.DSA</exclude>
                    <exclude>META-INF/*.RSA</exclude>
                  </excludes>
                </filter>
              </filters>
              <transformers>
                <transformer implementation="org.apache.maven.plugins.shade.resource.ServicesResourceTransformer"/>
                <transformer implementation="org.apache.maven.plugins.shade.resource.ManifestResourceTransformer">
                  <mainClass>org.apache.beam.runners.flink.FlinkJobServerDriver</mainClass>
                </transformer>
              </transformers>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
