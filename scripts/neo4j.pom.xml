<!-- Only a list of jars for neo4j_server.py to fetch. Neo4j is GPLv3: it runs as its own process and is never shipped. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>patchkin</groupId>
  <artifactId>neo4j-server</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.neo4j</groupId>
      <artifactId>neo4j</artifactId>
      <version>2026.10.2</version>
    </dependency>
  </dependencies>
</project>
