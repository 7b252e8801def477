package fetch

import "context"

// CronJob gets one CronJob as JSON. Pages leaves them out, since a plan does not play them.
func (c *Cluster) CronJob(ctx context.Context, namespace, name string) ([]byte, error) {
	return c.get(ctx, c.client.Get().AbsPath("/apis/batch/v1").Namespace(namespace).Resource("cronjobs").Name(name))
}
