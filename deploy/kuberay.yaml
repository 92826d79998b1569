# Sightlist on KubeRay 1.5.1 or later. See docs/scale.md for the image and the two secrets.
# The head runs `sightlist serve` and no pipeline.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sightlist
spec:
  entrypoint: >-
    sightlist serve --cluster auto --config /etc/sightlist/streams.yaml --host 0.0.0.0
    --tls-cert /etc/sightlist-tls/tls.crt --tls-key /etc/sightlist-tls/tls.key
  backoffLimit: 1000000
  rayClusterSpec:
    rayVersion: "2.61.0"  # that of the image
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        disable-usage-stats: "true"
      template:
        metadata:
          labels: {app: sightlist, role: head}
        spec:
          containers:
            - name: ray-head
              image: sightlist:cluster
              envFrom:
                - secretRef: {name: sightlist-environment}
              resources:
                limits: {cpu: "4", memory: 8Gi}
              volumeMounts:
                - {name: streams, mountPath: /etc/sightlist, readOnly: true}
                - {name: tls, mountPath: /etc/sightlist-tls, readOnly: true}
          volumes:
            - name: streams
              configMap: {name: sightlist-streams}
            - name: tls
              secret: {secretName: sightlist-tls}
    workerGroupSpecs:
      - groupName: cameras
        # Read only when the job creates its RayCluster. To scale a running one, see docs/scale.md.
        replicas: 3
        minReplicas: 1
        maxReplicas: 100
        rayStartParams: {}
        template:
          metadata:
            labels: {app: sightlist, role: worker}
          spec:
            containers:
              - name: ray-worker
                image: sightlist:cluster
                resources:
                  # With an image from cuda.Dockerfile, add nvidia.com/gpu: "1".
                  limits: {cpu: "12", memory: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: sightlist
spec:
  selector: {app: sightlist, role: head}
  ports:
    - {name: console, port: 443, targetPort: 8420}
---
# Whoever reaches Ray's ports can run code and read cameras' passwords.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sightlist
spec:
  podSelector:
    matchLabels: {app: sightlist}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: sightlist}
    - ports:
        - port: 8420
    - ports:  # the job's submitter and the operator, which the token guards
        - port: 8265
